package nginx

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/variable"
)

// addAccessLog takes the first log of the http block, or else of a server. The headers and
// cookies in its format become fields.
func (im *importer) addAccessLog() {
	var logs []*directive
	collect := func(d *directive) {
		if d.Name == "access_log" && len(d.Args) > 0 && d.Args[0] != "off" && d.Args[0] != os.DevNull {
			logs = append(logs, d)
		}
	}
	walk(im.http.own["access_log"], collect)
	walk(im.http.own["server"], collect)
	if logs == nil {
		return
	}
	im.note("there is one access log for all routes, with a line of JSON for each request")
	log := &spec.AccessLog{To: under(im.prefix, logs[0].Args[0])}
	if _, err := os.Stat(filepath.Dir(log.To)); err != nil || strings.ContainsAny(logs[0].Args[0], "$=") || strings.HasPrefix(log.To, "/dev/") || strings.HasPrefix(log.To, "/proc/") {
		log.To = "stdout"
	}
	format := "$http_referer $http_user_agent"
	for _, d := range im.http.own["log_format"] {
		if len(logs[0].Args) > 1 && d.Args[0] == logs[0].Args[1] {
			format = strings.Join(d.Args[1:], "")
		}
	}
	for _, found := range reference.FindAllString(format, -1) {
		name := variableName(found)
		part, _ := variable.FromNginx(name)
		name = strings.TrimPrefix(name, "http_")
		if slices.Contains([]variable.Kind{variable.Header, variable.Cookie, variable.Query, variable.ResponseHeader, variable.CacheStatus}, part.Kind) &&
			!slices.Contains(config.LogKeys, name) && !slices.ContainsFunc(log.Fields, func(f spec.Pair) bool { return f.Name == name }) {
			log.Fields = append(log.Fields, spec.Pair{Name: name, Value: part.String()})
		}
	}
	im.spec.AccessLog = log
}
