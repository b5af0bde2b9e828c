package nginx

import (
	"cmp"
	"errors"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config/nginx/pcre"
	"example.com/plateau/internal/variable"
)

// scripts says which scripts a location runs, and returns the target that chooses among them.
func (im *importer) scripts(st state, d *directive) (_ state, f *spec.FastCGI, rewrite value, err error) {
	source := "$document_root$fastcgi_script_name"
	if d != nil {
		source = d.Args[1]
	}
	root, rootErr := im.documentRoot(st)
	own, _ := im.fileName(st)
	file, err := im.expand(st, source)
	if err = cmp.Or(err, rootErr); err != nil {
		return st, nil, nil, err
	}
	f, name := &spec.FastCGI{Script: "none"}, st.uri
	switch folder := file[:max(len(file)-1, 0)]; {
	case slices.Equal(file, own) && root.Constant() && st.aliased() != nil && st.aliased().kind == prefix:
		st, name = im.pathUnderRoot(st)
		f.Root, name = root.String(), concat(literal("/"), name)
	case d == nil && !strings.Contains(st.location.text, "php"): // it is an application of its own
		return st, &spec.FastCGI{Root: "/"}, target(name, st.args), nil
	case file.Constant():
		f.Root = path.Dir(file.String())
		if root.Constant() && strings.HasPrefix(file.String(), root.String()+"/") {
			f.Root = root.String()
		}
		f.Script = strings.TrimLeft(strings.TrimPrefix(file.String(), f.Root), "/")
		return st, f, target(name, st.args), nil
	case folder.Constant() && (last(file) == scriptName[0] || last(file).Kind == variable.RequestPath):
		f.Root = cmp.Or(strings.TrimSuffix(folder.String(), "/"), "/")
		if d != nil && strings.HasSuffix(folder.String(), "/") {
			im.noteAt(d, "SCRIPT_FILENAME has one slash after the folder, and not two")
		}
	default:
		return st, nil, nil, errors.New("a script's name must be a fixed folder and then the request's path, or else be fixed")
	}
	if script := onlyScript(st); script != "" && st.aliased() == nil {
		f.Script = script
		return st, f, target(name, st.args), nil
	}
	if known := st.settled(st.uri); known.Constant() && !strings.HasSuffix(known.String(), "/") { // such as php-fpm's status page
		f.Script = strings.TrimPrefix(known.String(), "/")
		return st, f, target(name, st.args), nil
	}
	if f.Scripts = listedPages(st); f.Scripts != nil {
		return st, f, target(name, st.args), nil
	}
	if extensions := strings.Join(scriptExtensions(st), "|"); is(st.uri, variable.RequestPath) && !possible(plus(st.paths, pattern{regex, `/$|\.(?:` + extensions + `)`}), nil) {
		return st, nil, nil, errors.New("its paths have no script's extension; give each a location with =")
	}
	checksFile := st.scope.own["try_files"] != nil || st.file.exists != ""
	if scripts := listedScripts(st); scripts != nil && !checksFile {
		f.Scripts = scripts
		return st, f, target(name, st.args), nil
	}
	folders := "/**/"
	f.LocalRoot = root.String()
	if st.scope.get("root", "alias") == nil || !root.Constant() {
		f.LocalRoot = f.Root
		if _, err := os.Stat(f.Root); err != nil {
			f.LocalRoot, folders = "", "/"
			im.lose(cmp.Or(d, st.source), "Plateau runs a script in a subfolder only if it can see the file; set fastcgi.local_root, or list the folders in scripts")
		}
	} else if _, err := os.Stat(f.LocalRoot); err != nil && !checksFile {
		im.lose(st.latest, "Plateau runs only the scripts that it finds in %s, which is not here; without that folder, list them in fastcgi.scripts and remove local_root", f.LocalRoot)
	}
	if _, err := os.Stat(f.LocalRoot); err == nil && !checksFile {
		im.lose(st.latest, "a request that names no script in %s gets 404 from the gateway, and not the server's own answer", f.LocalRoot)
	}
	for _, extension := range scriptExtensions(st) {
		f.Scripts = append(f.Scripts, folders+"*."+extension)
	}
	im.checkScriptsCanRun(st, f)
	return st, f, target(name, st.args), nil
}

// runsOwnPath reports whether the script that runs is the one that the path names.
func runsOwnPath(st state, f *spec.FastCGI) bool {
	return f.Script == "none" && st.aliased() == nil || f.Script != "" && f.Script == onlyScript(st)
}

var scriptInPath = regexp.MustCompile(`^/((?:[\w-]+/)*[\w.-]+\.php)(?:/|$)`)

// onlyScript returns the script that all the state's paths name, or "".
func onlyScript(st state) string {
	starts := []string{start(st.settled(st.uri))}
	for _, p := range st.paths {
		if is(st.uri, variable.RequestPath) {
			starts = append(starts, pcre.Prefix(p.expr()))
		}
	}
	for _, text := range starts {
		if found := scriptInPath.FindStringSubmatch(text); found != nil {
			return found[1]
		}
	}
	return ""
}

var (
	namesScripts = regexp.MustCompile(`^\^(.*\\\.php)(?:\$|\((?:\?:)?(?:\$\|\\?/|\\?/\|\$)\))$`)
	namesPaths   = regexp.MustCompile(`^\^(.*)\$$`)
	pagePath     = regexp.MustCompile(`^(?:/[\w-]+)+$`)
)

// listedScripts returns the scripts of a location that names them all, as ^/(index|cron)\.php$ does.
func listedScripts(st state) []string { return listed(st, namesScripts, scriptInPath) }

// listedPages is the same for those that php-fpm answers itself, as in ^/(status|ping)$.
func listedPages(st state) []string { return listed(st, namesPaths, pagePath) }

func listed(st state, list, item *regexp.Regexp) []string {
	for _, p := range st.paths {
		found := list.FindStringSubmatch(p.text)
		if found == nil || p.kind != regex || !is(st.uri, variable.RequestPath) || st.aliased() != nil {
			continue
		}
		if paths := pcre.Texts(found[1]); paths != nil && every(paths, item.MatchString) {
			return paths
		}
	}
	return nil
}

// scriptExtensions returns those of the usual ones that the location takes.
func scriptExtensions(st state) (extensions []string) {
	for _, extension := range []string{"php", "php5", "php7", "phtml", "cgi", "pl", "py"} {
		if extension == "php" || strings.Contains(st.location.text, extension) ||
			st.location.kind == regex && strings.HasPrefix(extension, "php") && st.server.find("/a."+extension).location == st.location {
			extensions = append(extensions, extension)
		}
	}
	return extensions
}

// fixedScript returns the path in try_files /index.php =404, with which one script takes all of a location's requests.
func fixedScript(tries *directive) string {
	if tries == nil || len(tries.Args) != 2 || tries.Args[1] != "=404" || scriptInPath.FindString(tries.Args[0]) != tries.Args[0] {
		return ""
	}
	return tries.Args[0]
}

// checkScriptExists translates a try_files before fastcgi_pass. With local_root, a missing script gets 404.
func (im *importer) checkScriptExists(st state, d *directive, r *route) {
	isOwn := d.Args[0] == "$uri" || d.Args[0] == "$fastcgi_script_name"
	rest := filter(d.Args[1:], func(name string) bool { return name != "$uri/" })
	switch {
	case fixedScript(d) != "", isOwn && (r.FastCGI.Script != "none" || slices.Equal(rest, []string{"=404"})):
	case isOwn && len(rest) > 0 && strings.HasPrefix(rest[0], "/") && !st.inPage:
		if to, err := im.expand(st, rest[0]); err == nil {
			pages := slices.DeleteFunc(r.ErrorPages, func(p spec.ErrorPage) bool { return p.For == "404" })
			r.ErrorPages = append([]spec.ErrorPage{{For: "404", Path: urlText(to), Status: "page"}}, pages...)
		}
		im.lose(d, "a request for a script that does not exist reaches %s as a GET, whatever its method", rest[0])
	default:
		im.lose(d, "a request for a script that does not exist gets 404")
	}
}
