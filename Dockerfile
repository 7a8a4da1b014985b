# This image has atta, git, curl and Claude Code. docs/kubernetes.md shows how to add toolchains and other agent CLIs.
ARG BASE=docker.io/library/debian:bookworm-slim

FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --release -p atta

# `--build-context program=FOLDER` takes FOLDER/atta instead, and skips the build.
FROM scratch AS program
COPY --from=build /src/target/release/atta /atta

FROM docker.io/library/node:22-bookworm-slim AS fetch
ARG CLAUDE_VERSION=2.1.358
WORKDIR /fetched
RUN tar -xzf "$(npm pack --silent "@anthropic-ai/claude-code-linux-$(node -p process.arch)@$CLAUDE_VERSION")"

# `--build-context claude=FOLDER` takes FOLDER/claude instead.
FROM scratch AS claude
COPY --from=fetch /fetched/package/claude /claude

# `--target bare` leaves Claude Code out.
FROM $BASE AS bare
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl git git-lfs tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home atta \
    && install -d -o atta -g atta /var/lib/atta
COPY --from=program --chmod=755 /atta /usr/local/bin/atta
ENV ATTA_HOME=/var/lib/atta/state
USER 10001:10001
WORKDIR /home/atta
EXPOSE 8080
# tini reaps the background processes that git leaves behind.
ENTRYPOINT ["tini", "--", "atta"]

FROM bare
COPY --from=claude --chmod=755 /claude /usr/local/bin/claude
