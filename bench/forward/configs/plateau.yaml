listeners:
  - address: "{{.Plain}}"
  - address: "{{.TLS}}"
    tls: {cert: "{{.CertFile}}", key: "{{.KeyFile}}"}
{{- if .HTTP3}}
    http3: true
{{- end}}
admin: {address: "{{.Admin}}"}
{{- if .Logs}}
access_log: {{.Name}}.access
{{- end}}
{{- if .Collector}}
tracing: "http://{{.Origin}}{{.Collector}}"
{{- end}}
{{- if .Recorder}}
flight_recorder: {{.Name}}.recordings
defaults: {objective: {p99: 1s, errors: 1%}}
{{- end}}
upstreams:
  origin: {servers: ["{{if .H2COrigin}}h2c{{else}}http{{end}}://{{.Origin}}"]}
{{- with .Auth}}
redis: {url: "redis://{{.Redis}}"}
auth:
  users: {issuer: "{{.Issuer}}", audience: "{{.Audience}}", key_file: "{{.PublicKey}}", allowlist: true}
limits:
  per-user: {rate: 1000000/s, by: "claim:sub", store: {{.Store}}}
defaults: {auth: users, require: {claim: scope, all: "orders:read"}, limits: per-user}
{{- end}}
{{- if .ForwardAuth}}
auth:
  sso: {forward: {url: "http://{{.Origin}}/check", copy_headers: [X-User], cache: 30s}}
defaults: {auth: sso}
{{- end}}
routes:
{{- range .Rules}}
  - path: ~^/api/v[12]/{{.}}/(\d+)$
    upstream: origin
    request_headers: {set: {X-Real-IP: "{client.ip}", X-Site: "{request.host}", X-Id: "{path.1}"}}
{{- end}}
{{- if .Files}}
  - {path: /, files: site}
{{- else if .Cache}}
  - {path: /, upstream: origin, cache: true}
{{- else if .Gzip}}
  - {path: /, upstream: origin, compress: {level: {{.Gzip}}}}
{{- else}}
  - {path: /, upstream: origin}
{{- end}}
