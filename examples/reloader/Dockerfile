# `kubewright build` needs no Docker. Use this file instead for a native addon, or if you must use your own builder.
# Dependencies and CRDs that are given by path must lie inside this folder.
ARG NODE_IMAGE=docker.io/library/node:24-slim
FROM ${NODE_IMAGE}
WORKDIR /app
COPY . .
RUN npm ci --omit=dev
USER 65532:65532
# Every controller runs, unless KUBEWRIGHT_ONLY names some. The generated manifests set it.
ENTRYPOINT ["node", "node_modules/kubewright/dist/generator/cli/main.js", "run"]
