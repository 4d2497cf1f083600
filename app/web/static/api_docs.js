// By default Swagger UI shows a badge that it fetches from another host.
SwaggerUIBundle({ url: "/openapi.json", dom_id: "#api", validatorUrl: null, defaultModelsExpandDepth: 0 });
