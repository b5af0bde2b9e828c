# What a config may lack. -stand-ins FILE takes the place of this file.

# The variables of templates: {{ name }}, {{ .Env.NAME }}, ${NAME} and <name>.
# One that is only printed, and is not here, gets a port, a path or a host, by its name.
values:
  anubis: true
  domain: site.test
  https_redirect: $host:443
  internal_tls: {enabled: false}
  ip_family: {ipv4: {enabled: true}, ipv6: {enabled: true}}
  metric: {enabled: true, path: /metrics, port: 9100}
  strong_ssl_ciphers: true

# Included files that are neither beside the config nor among nginx's own, by their last name.
includes:
  ssl.conf: |
    ssl_certificate site.pem;
    ssl_certificate_key site.key;
    ssl_protocols TLSv1.2 TLSv1.3;
  options-ssl-nginx.conf: |
    ssl_protocols TLSv1.2 TLSv1.3;
  resolver.conf: |
    resolver 127.0.0.1;
  proxy.conf: |
    proxy_http_version 1.1;
    proxy_read_timeout 2m;
    proxy_set_header Host $host;
    proxy_set_header Upgrade $http_upgrade;
    proxy_set_header Connection $connection_upgrade;
    proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
    proxy_set_header X-Forwarded-Proto $scheme;
    proxy_set_header X-Real-IP $remote_addr;

# nginx variables that a part uses and does not define. Any other is empty.
variables:
  connection_upgrade: map $http_upgrade $connection_upgrade { "" close; default upgrade; }
