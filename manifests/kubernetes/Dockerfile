# From the repository's root: docker build -f manifests/kubernetes/Dockerfile -t trellis .
# Build your own image on top of it, with the tools that your gates need.
FROM rust:1.95-bookworm AS build
COPY . /source
RUN cargo install --locked --profile dist --features kubernetes --path /source --root /out

FROM node:22-bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git openssh-client tini \
    && rm -rf /var/lib/apt/lists/*
RUN npm install --global @anthropic-ai/claude-code@2.1.358
COPY --from=build /out/bin/trellis /usr/local/bin/trellis
USER 1000
ENTRYPOINT ["trellis"]
