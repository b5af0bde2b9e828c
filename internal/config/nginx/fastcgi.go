package nginx

import (
	"regexp"
	"slices"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config/nginx/pcre"
	"example.com/plateau/internal/variable"
)

// scriptName stands for $fastcgi_script_name and pathInfo for $fastcgi_path_info, which Plateau works out itself.
// No config has them in the end.
var (
	scriptName = value{{Kind: variable.Var, Text: "$fastcgi_script_name"}}
	pathInfo   = value{{Kind: variable.Var, Text: "$fastcgi_path_info"}}
)

// usualParams has the values that Plateau gives params without being told.
var usualParams = map[string][]string{
	"QUERY_STRING": {"$query_string", "$args"}, "REQUEST_METHOD": {"$request_method"}, "CONTENT_TYPE": {"$content_type"},
	"REQUEST_URI": {"$request_uri"}, "DOCUMENT_URI": {"$document_uri", "$uri"}, "DOCUMENT_ROOT": {"$document_root", "$realpath_root"},
	"SERVER_PROTOCOL": {"$server_protocol"}, "REQUEST_SCHEME": {"$scheme"}, "HTTPS": {"$https"}, "GATEWAY_INTERFACE": {"CGI/1.1"},
	"REMOTE_ADDR": {"$remote_addr"}, "REMOTE_USER": {"$remote_user"}, "REDIRECT_STATUS": {"200"}, "HTTP_PROXY": {""},
	"HTTP_AUTHORIZATION": {"$http_authorization"},
}

// needlessParam matches those that are the gateway's own job.
var needlessParam = anyOf(`SCRIPT_FILENAME CONTENT_LENGTH SERVER_SOFTWARE REMOTE_PORT SERVER_ADDR`)

func (im *importer) fastCGI(st state, to destination) (routes []*route) {
	if script := fixedScript(last(st.scope.own["try_files"])); script != "" {
		st.uri = literal(script)
	}
	if is(st.uri, variable.RequestPath) && st.scope.get("fastcgi_split_path_info") != nil {
		for _, script := range st.server.scriptsBeforeTarget() {
			handed, ok := st.within([]pattern{{prefix, script + "/"}}, nil)
			if handed, rerouted := handed.whereNot(equals(ofKind(variable.Reroutes), "0")); ok && rerouted {
				handed.escaped = true
				routes = append(routes, im.scriptRoute(handed, to)...)
			}
		}
	}
	return append(routes, im.scriptRoute(st, to)...)
}

var scriptAndTarget = regexp.MustCompile(`^(/[\w./-]+\.php)\$request_uri`)

// scriptsBeforeTarget returns the scripts that get requests as in /index.php$request_uri. nginx does not decode such a path.
func (s *server) scriptsBeforeTarget() (scripts []string) {
	walk(s.Block, func(d *directive) {
		for _, arg := range d.Args {
			found := scriptAndTarget.FindStringSubmatch(arg)
			if found != nil && slices.Contains([]string{"try_files", "index", "rewrite", "error_page"}, d.Name) && !slices.Contains(scripts, found[1]) {
				scripts = append(scripts, found[1])
			}
		}
	})
	return scripts
}

func (im *importer) scriptRoute(st state, to destination) []*route {
	params := map[string]*directive{}
	for _, d := range st.scope.all("fastcgi_param") {
		params[d.Args[0]] = d // PHP takes the last
	}
	st, f, rewrite, err := im.scripts(st, params["SCRIPT_FILENAME"])
	if err != nil {
		return im.unserved(st, &flaw{to.directive, err})
	}
	r, err := im.upstreamRoute(st, to, &spec.FastCGI{Root: f.Root})
	if err != nil {
		return im.unserved(st, &flaw{to.directive, err})
	}
	f.Root, r.FastCGI = "", f
	if !is(rewrite, variable.RequestPath) {
		r.Rewrite = urlText(rewrite)
	}
	for _, d := range st.scope.all("fastcgi_param") {
		if name := d.Args[0]; params[name] == d && !needlessParam.MatchString(name) && !slices.Contains(usualParams[name], d.Args[1]) {
			im.addParam(st, d, f)
		}
	}
	if d := params["DOCUMENT_URI"]; d != nil && slices.Contains(usualParams["DOCUMENT_URI"], d.Args[1]) {
		// Plateau's is the script's name and the path after it.
		uri := st.uri
		if tries := last(st.scope.own["try_files"]); tries != nil && tries.Args[0] == "$fastcgi_script_name" && possible(plus(st.paths, pattern{regex, `\.php/`}), regexes(`\.php$`)) {
			uri = im.splitByDirective(st, true)
		}
		if st.escaped || !slices.Equal(uri, st.uri) || !runsOwnPath(st, f) {
			f.Params = append(f.Params, spec.Pair{Name: "DOCUMENT_URI", Value: text(uri)})
		}
	}
	if st.scope.get("fastcgi_split_path_info") == nil && runsOwnPath(st, f) && is(st.uri, variable.RequestPath) && possible(plus(st.paths, pattern{regex, `\.php/`}), regexes(`\.php$`)) {
		im.noteAt(to.directive, "what follows a script's name is its PATH_INFO, and no part of SCRIPT_NAME or SCRIPT_FILENAME")
	}
	if d := params["REMOTE_USER"]; d != nil && st.guard.auth == nil && d.Args[1] == "$remote_user" {
		im.noteAt(d, "REMOTE_USER is empty where no password is checked; in nginx it is any name that the client sends")
	}
	if d := params["REQUEST_URI"]; d != nil && d.Args[1] == "$request_uri" && st.server.hasErrorScripts(st.location) {
		f.Params = append(f.Params, spec.Pair{Name: "REQUEST_URI", Value: text(ofKind(variable.OriginalTarget))})
	}
	if d := last(st.scope.own["try_files"]); d != nil {
		im.checkScriptExists(st, d, r)
	}
	return []*route{r}
}

func (im *importer) addParam(st state, d *directive, f *spec.FastCGI) {
	if tries := last(st.scope.own["try_files"]); tries != nil && tries.Args[0] == "$fastcgi_script_name" {
		st = st.with("fastcgi_path_info", bound(nil, nil)) // try_files has cut the path down to the script
	}
	v, err := im.expand(st, d.Args[1])
	isOwn := runsOwnPath(st, f)
	switch name := d.Args[0]; {
	case err != nil:
		im.lose(d, "%v", err)
		return
	case name == "SCRIPT_NAME" && slices.Equal(v, scriptName) && isOwn, name == "PATH_INFO" && slices.Equal(v, pathInfo) && isOwn && !st.escaped:
		return
	}
	var filled value
	for _, part := range v {
		if part == scriptName[0] || part == pathInfo[0] {
			filled = concat(filled, im.splitByDirective(st, part == scriptName[0]))
		} else {
			filled = concat(filled, value{part})
		}
	}
	if im.hasPath(filled) {
		im.noteAt(d, "the path in this param keeps its escapes")
	}
	f.Params = append(f.Params, spec.Pair{Name: d.Args[0], Value: text(filled)})
}

// splitByDirective returns the script's name or the path after it, as fastcgi_split_path_info says.
func (im *importer) splitByDirective(st state, wantsScript bool) value {
	t, name, group := table{from: st.uri}, "path_info", 2
	if wantsScript {
		t.fallback, name, group = st.uri, "script_name", 1
	}
	forms, err := pcre.Translate(st.scope.arg("fastcgi_split_path_info", ""), false)
	if err != nil || regexp.MustCompile(forms[0].Match).NumSubexp() != 2 {
		return t.fallback
	}
	t.rows = []row{{"~" + forms[0].Match, matchGroup(group)}}
	return im.addTable(name, t, nil)
}
