package nginx

import (
	"errors"
	"io/fs"
	"path/filepath"

	"example.com/plateau/internal/config/nginx/conf"
)

// stockFiles has what matters in the files that come with nginx.
var stockFiles = map[string][][]string{
	"mime.types":     {},
	"fastcgi_params": {{"fastcgi_param", "SERVER_NAME", "$server_name"}, {"fastcgi_param", "SERVER_PORT", "$server_port"}},
	"fastcgi.conf": {
		{"fastcgi_param", "SERVER_NAME", "$server_name"}, {"fastcgi_param", "SERVER_PORT", "$server_port"},
		{"fastcgi_param", "SCRIPT_FILENAME", "$document_root$fastcgi_script_name"},
	},
	"proxy_params": {
		{"proxy_set_header", "Host", "$http_host"}, {"proxy_set_header", "X-Real-IP", "$remote_addr"},
		{"proxy_set_header", "X-Forwarded-For", "$proxy_add_x_forwarded_for"}, {"proxy_set_header", "X-Forwarded-Proto", "$scheme"},
	},
}

// stockTypes are those of nginx's mime.types that a config's own text is likely to be about.
var stockTypes = map[string]string{
	"html": "text/html", "css": "text/css", "txt": "text/plain", "xml": "text/xml", "js": "application/javascript", "json": "application/json",
}

// withStockFiles fills in those of them that are not on this machine.
func (im *importer) withStockFiles(block []*directive) []*directive {
	filled := make([]*directive, 0, len(block))
	for _, d := range block {
		if d.Name != "include" || !errors.Is(d.Unread, fs.ErrNotExist) || stockFiles[filepath.Base(d.Args[0])] == nil {
			filled = append(filled, d)
			continue
		}
		if name := filepath.Base(d.Args[0]); name == "mime.types" {
			filled = append(filled, &directive{Position: conf.Position{File: name}, Name: "types", Block: []*directive{}})
		} else {
			im.lose(d, "cannot read it: %v; the usual %s stands in for it", d.Unread, name)
		}
		for _, words := range stockFiles[filepath.Base(d.Args[0])] {
			filled = append(filled, &directive{Position: d.Position, Name: words[0], Args: words[1:]})
		}
	}
	return filled
}
