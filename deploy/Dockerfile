# From the repository's root: docker build -f deploy/Dockerfile -t tracegrade .
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w" -o /tracegrade ./cmd/tracegrade

# The engine's library comes as an npm package.
FROM node:22-bookworm-slim AS engine
COPY --from=build /tracegrade /tracegrade
RUN mv "$(/tracegrade engine fetch)" /libchdb.so

FROM debian:bookworm-slim
RUN useradd --uid 10001 --user-group --home-dir /data tracegrade && install -d -m 700 -o 10001 -g 10001 /data
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=engine /libchdb.so /usr/local/bin/
COPY --from=build /tracegrade /usr/local/bin/
USER 10001:10001
WORKDIR /data
VOLUME /data
# With these addresses the service refuses to start until it has a token.
ENV TRACEGRADE_DATA_DIR=/data TRACEGRADE_LISTEN=0.0.0.0:4318 TRACEGRADE_GRPC_LISTEN=0.0.0.0:4317
EXPOSE 4317 4318
ENTRYPOINT ["tracegrade"]
CMD ["serve"]
