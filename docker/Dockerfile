# From the repository's root: docker build -f docker/Dockerfile -t tabtrail .
ARG BASE=node:24-bookworm-slim

FROM ${BASE} AS build
ARG NPM_REGISTRY
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund ${NPM_REGISTRY:+--registry=$NPM_REGISTRY}
COPY . .
# Maps and types serve no running program.
RUN npm run build \
 && npm prune --omit=dev --omit=optional --ignore-scripts --offline \
 && find node_modules -type f \( -name '*.map' -o -name '*.d.ts' -o -name '*.d.[cm]ts' \) -delete

FROM ${BASE}
# Or chromium-headless-shell, which is smaller and starts sooner. docs/deployment.md says what it lacks.
ARG CHROMIUM=chromium
# Debian's Chromium asks for a desktop: GTK and, through x11-utils, Mesa and LLVM. Headless, it loads none of their 300 MB
# and draws with its own SwiftShader. An empty package answers for them, so that apt still works in an image built on this.
RUN mkdir -p /tmp/none/DEBIAN \
 && printf '%s\n' 'Package: no-desktop' 'Version: 1' 'Architecture: all' 'Maintainer: tabtrail' \
      'Description: stands in for a desktop' 'Provides: xdg-desktop-portal-backend, x11-utils' >/tmp/none/DEBIAN/control \
 && dpkg-deb --build /tmp/none /tmp/none.deb \
 && dpkg --install /tmp/none.deb \
 && apt-get update \
 && apt-get install -y --no-install-recommends ${CHROMIUM} fonts-liberation fonts-noto-color-emoji tini \
 && rm -rf /tmp/none* /usr/lib/chromium/libVkLayer* /var/lib/apt/lists/* /var/cache/apt/*.bin /var/cache/apt/archives/*.deb \
 && (id 1000 || useradd --uid 1000 node) \
 && install -d -o 1000 -g 1000 /logs \
 && ln -s /app/dist/cli/main.js /usr/local/bin/tabtrail
COPY --from=build /app/package.json /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/schemas /app/schemas
COPY --from=build /app/dist /app/dist

# Under a container's default profile Chromium finds no sandbox that it can use. The container takes its place.
ENV TABTRAIL_NO_SANDBOX=1 TABTRAIL_LOG_DIR=/logs MCP_HOST=0.0.0.0 MCP_PORT=18765 HOME=/tmp
USER 1000:1000
WORKDIR /tmp
# /tmp holds the browser's profile, and has to be writable when the root is not.
VOLUME ["/logs", "/tmp"]
EXPOSE 18765
HEALTHCHECK --interval=5s --timeout=5s --start-period=60s CMD ["node", "/app/dist/cli/healthcheck.js"]
ENTRYPOINT ["tini", "--", "tabtrail"]
CMD ["serve"]
