package cli

import (
	"strings"

	"example.com/plateau/internal/config"
)

// explainScript leaves out the values of params, which may be secrets.
func (e *explanation) explainScript(r *config.Route, target string) {
	if r.Upstream.FastCGI == nil {
		return
	}
	site := r.Upstream.FastCGI.SiteFor(r.FastCGI)
	path, _, _ := strings.Cut(target, "?")
	script, err := site.Find(path)
	if err != nil {
		e.row("script", "none: %v", err)
		return
	}
	e.row("script", "%s%s", site.Root, script.Name)
	if script.PathInfo != "" {
		e.row("path info", "%q", script.PathInfo)
	}
	sent, _, _ := strings.Cut(e.target, "?")
	for _, alias := range site.Aliases(script, []byte(sent)) {
		e.row("same as", "%s, so it gets 400 if that is better protected", alias)
	}
	for _, scripts := range []*config.Scripts{r.Upstream.FastCGI, r.FastCGI} {
		if scripts != nil {
			for _, param := range scripts.Params {
				e.row("param", "sets %s", param.Name)
			}
		}
	}
}
