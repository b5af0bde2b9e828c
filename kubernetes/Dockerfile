# From the top of the repository:
#   docker build -f kubernetes/Dockerfile -t plateau-kubernetes .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -C kubernetes -trimpath \
    -ldflags "-s -w -X example.com/plateau/internal/version.release=$VERSION" -o /out/plateau-kubernetes ./cmd/plateau-kubernetes

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/plateau-kubernetes /usr/local/bin/plateau-kubernetes
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/plateau-kubernetes"]
