# From the repository's root: docker build --file docker/Dockerfile --tag earmark .

# The release of Python that constraints.txt was resolved for.
FROM python:3.11-slim-bookworm AS base

FROM base AS build
ARG EXTRAS=audio,otel,postgres
WORKDIR /source
COPY . .
RUN python -m venv /opt/earmark
RUN --mount=type=cache,target=/root/.cache/pip \
    /opt/earmark/bin/pip install --constraint constraints.txt ".[${EXTRAS}]"

FROM base
# A new volume takes its owner from the folder that it covers.
RUN useradd --uid 10001 --user-group --create-home earmark \
    && install --directory --owner earmark --group earmark --mode 700 /data /models
COPY --from=build /opt/earmark /opt/earmark
ENV PATH=/opt/earmark/bin:$PATH
# On this address, the server refuses to start until the store has a key.
ENV EARMARK_HOST=0.0.0.0
ENV EARMARK_PORT=8765
ENV EARMARK_DATA=/data
ENV EARMARK_LOG_FORMAT=json
ENV HF_HOME=/models
# ONNX Runtime otherwise keeps a device id and usage events in the home folder.
ENV ORT_DISABLE_TELEMETRY=1
# A number, so that Kubernetes can tell that it is not root.
USER 10001
WORKDIR /home/earmark
VOLUME ["/data", "/models"]
EXPOSE 8765
# The first start downloads the models. http.client, unlike urllib, ignores HTTP_PROXY.
HEALTHCHECK --interval=10s --timeout=8s --start-period=10m \
    CMD ["python", "-ISc", "import http.client, os, sys; server = http.client.HTTPConnection('127.0.0.1', int(os.environ['EARMARK_PORT']), timeout=6); server.request('GET', '/readyz'); sys.exit(server.getresponse().status != 200)"]
ENTRYPOINT ["earmark"]
CMD ["serve"]
