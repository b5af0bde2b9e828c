# Serves a single-page app from a folder, and forwards its API.
listeners:
  - address: "127.0.0.1:8080"
upstreams:
  api: {servers: ["http://127.0.0.1:9000"]}
routes:
  - {path: /, files: {root: site, fallback: /index.html}, compress: true}
  # The build puts a hash in these names, so their content never changes.
  - path: /assets/
    files: site
    compress: true
    response_headers:
      for_status: {status: success, set: {Cache-Control: "public, max-age=31536000, immutable"}}
  - {path: /api/, upstream: api}
