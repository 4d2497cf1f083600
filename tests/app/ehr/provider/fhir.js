// Medplum's FHIR router over HTTP. It matches codes and dates, and sorts; this adds only the pages.
// The first step of a path is the most entries on a page: /5/Observation?patient=p1.
import { createServer } from "node:http";
import { getStatus, indexSearchParameterBundle, indexStructureDefinitionBundle } from "@medplum/core";
import { readJson } from "@medplum/definitions";
import { FhirRouter, MemoryRepository, makeSimpleRequest } from "@medplum/fhir-router";

indexStructureDefinitionBundle(readJson("fhir/r4/profiles-types.json"));
indexStructureDefinitionBundle(readJson("fhir/r4/profiles-resources.json"));
indexSearchParameterBundle(readJson("fhir/r4/search-parameters.json"));
const router = new FhirRouter();
const repository = new MemoryRepository();
// Each search runs once, and its pages are cut from that.
const answers = new Map();

async function answer(request) {
  if (request.method === "POST") {
    const chunks = await request.toArray();
    for (const resource of JSON.parse(Buffer.concat(chunks))) await repository.createResource(resource);
    answers.clear();
    return [200, {}];
  }
  const url = new URL(request.url, `http://${request.headers.host}`);
  const [, size, ...path] = url.pathname.split("/");
  const query = new URLSearchParams(url.search);
  const isSearch = path.length === 1;
  const start = Number(query.get("_offset") ?? 0);
  query.delete("_offset");
  if (isSearch) query.set("_count", 1000);
  // The repository in memory compares references as they are written.
  if (query.has("patient")) query.set("patient", `Patient/${query.get("patient")}`);
  const address = `/${path.join("/")}?${query}`;
  if (!answers.has(address)) answers.set(address, router.handleRequest(makeSimpleRequest("GET", address), repository));
  const [outcome, found] = await answers.get(address);
  if (!found || !isSearch) return [getStatus(outcome), found ?? outcome];
  const link = [{ relation: "self", url: url.href }];
  const offset = start + Number(size);
  if (offset < found.total) {
    url.searchParams.set("_offset", offset);
    link.push({ relation: "next", url: url.href });
  }
  return [200, { ...found, entry: found.entry?.slice(start, offset), link }];
}

createServer(async (request, response) => {
  const [status, body] = await answer(request);
  response.writeHead(status, { "Content-Type": "application/fhir+json" }).end(JSON.stringify(body));
}).listen(Number(process.argv[2]), "127.0.0.1");
