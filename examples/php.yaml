# WordPress under php-fpm. Only the listed scripts run, so an uploaded one never does.
listeners:
  - address: "127.0.0.1:8080"
upstreams:
  wordpress:
    servers: "fastcgi://127.0.0.1:9000"
    fastcgi:
      root: /var/www/html
      scripts: [/wp-login.php, /wp-cron.php, /wp-comments-post.php, /wp-admin/*.php, /wp-admin/network/*.php]
routes:
  - {path: /, upstream: wordpress, max_body: 64MB}
