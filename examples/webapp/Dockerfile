# `kubewright build` needs no Docker. Use this file instead for a native addon, or if you must use your own builder.
# A dependency given by path, such as kubewright's tarball, must lie inside this folder.
ARG BUILD_IMAGE=docker.io/library/node:24
ARG NODE_IMAGE=docker.io/library/node:24-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /app
COPY . .
RUN npm ci --omit=dev
RUN node_modules/.bin/kubewright bundle /tmp/bundle && rm -r node_modules

FROM ${NODE_IMAGE}
WORKDIR /app
# The project's files, for code that reads them from the working directory.
COPY --from=build /app /app
COPY --from=build /tmp/bundle /app
USER 65532:65532
# Every controller runs, unless KUBEWRIGHT_ONLY names some. The generated manifests set it.
ENTRYPOINT ["node", "--min-semi-space-size=4", "--max-semi-space-size=4", "--heap-growing-percent=25", "--no-parallel-scavenge", "--no-concurrent-recompilation", "--max-inlined-bytecode-size-cumulative=200", "/app/operator.mjs"]
