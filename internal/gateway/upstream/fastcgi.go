package upstream

import (
	"net/url"
	"strings"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

// checkParams describes a health check to a FastCGI server. It has the upstream's own
// params that need no client.
func checkParams(scripts *config.Scripts, check *config.HealthCheck, host string) (params httpmsg.Fields, err error) {
	path, query, _ := strings.Cut(check.Path, "?")
	script, err := scripts.Find(path)
	if err != nil {
		return nil, err
	}
	scripts.AppendParams(&params, nil, script, []byte(check.Path), []byte(query))
	usual := []config.Param{
		{Name: "SERVER_PROTOCOL", Value: variable.Text("HTTP/1.1")},
		{Name: "SERVER_NAME", Value: variable.Text((&url.URL{Host: host}).Hostname())},
		{Name: "SERVER_PORT", Value: variable.Text("80")},
		{Name: "REMOTE_ADDR", Value: variable.Text("127.0.0.1")},
	}
	for _, param := range append(usual, scripts.Params...) {
		if param.Value.Constant() {
			params.Remove([]byte(param.Name))
			params.Add([]byte(param.Name), []byte(param.Value.String()))
		}
	}
	return params, nil
}
