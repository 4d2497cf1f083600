FROM python:3.11-slim-bookworm AS build

RUN python -m venv /opt/bedside
WORKDIR /source
# The dependencies come first, so that a change to the code does not fetch them again.
COPY requirements.txt .
RUN /opt/bedside/bin/pip install --no-cache-dir -r requirements.txt
COPY . .
RUN /opt/bedside/bin/pip install --no-cache-dir --no-deps .


FROM python:3.11-slim-bookworm

RUN useradd --uid 10001 --user-group --no-create-home bedside \
    && install -d -o bedside -g bedside -m 700 /var/lib/bedside /var/cache/bedside
COPY --from=build /opt/bedside /opt/bedside
ENV PATH=/opt/bedside/bin:$PATH \
    BEDSIDE_DATA_DIR=/var/lib/bedside \
    NUMBA_CACHE_DIR=/var/cache/bedside
USER 10001:10001

# Compiled for the processor that builds the image. Another model compiles again, once, into the volume.
RUN python -c "from bedside.explain import warm_up; warm_up()"
VOLUME ["/var/lib/bedside", "/var/cache/bedside"]

EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=10s --start-period=5m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["bedside"]
CMD ["serve", "--host", "0.0.0.0"]
