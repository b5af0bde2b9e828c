# From the top of the repository:
#   docker build -f deploy/Dockerfile -t plateau .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X example.com/plateau/internal/version.release=$VERSION" -o /out/plateau ./cmd/plateau \
 && mkdir /out/empty

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/plateau /usr/local/bin/plateau
COPY --from=build --chown=65532:65532 /out/empty /var/lib/plateau
COPY --from=build --chown=65532:65532 /out/empty /tmp
COPY deploy/plateau.yaml /etc/plateau/plateau.yaml
ENV PATH=/usr/local/bin STATE_DIRECTORY=/var/lib/plateau
USER 65532:65532
# Certificates from ACME must outlast the container, so mount a named volume here.
WORKDIR /var/lib/plateau
EXPOSE 8080
ENTRYPOINT ["plateau"]
CMD ["serve", "--config", "/etc/plateau/plateau.yaml", "--log-format", "json"]
