package kube

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/files/textfile"
	"example.com/plateau/internal/files/yamlfile"
)

// A kubeconfig has what the gateway needs of kubectl's file.
type kubeconfig struct {
	CurrentContext string `yaml:"current-context"`
	Contexts       []entry
	Clusters       []entry
	Users          []entry
}

// An entry is an item of any of the three lists.
type entry struct {
	Name    string
	Context struct{ Cluster, User, Namespace string }
	Cluster struct {
		Server     string
		ServerName string `yaml:"tls-server-name"`
		Insecure   bool   `yaml:"insecure-skip-tls-verify"`
		CA         string `yaml:"certificate-authority"`
		CAData     string `yaml:"certificate-authority-data"`
		ProxyURL   string `yaml:"proxy-url"`
	}
	User struct {
		Token        string
		TokenFile    string `yaml:"tokenFile"`
		Cert         string `yaml:"client-certificate"`
		CertData     string `yaml:"client-certificate-data"`
		Key          string `yaml:"client-key"`
		KeyData      string `yaml:"client-key-data"`
		Exec         any
		AuthProvider any `yaml:"auth-provider"`
		Username, As string
	}

	// folder is that of the entry's file, and the base of its paths.
	folder string
}

// readKubeconfig takes a list of files, as KUBECONFIG does. The first to define something wins,
// and those that are missing are passed over.
func readKubeconfig(paths string) (merged kubeconfig, err error) {
	var missing error
	found := false
	for _, path := range filepath.SplitList(paths) {
		text, err := textfile.Read(path, maxFile)
		if path == "" || errors.Is(err, fs.ErrNotExist) {
			missing = cmp.Or(missing, err)
			continue
		} else if err != nil {
			return merged, err
		}
		file, err := parseKubeconfig(text, filepath.Dir(path))
		if err != nil {
			return merged, fmt.Errorf("%s: %w", path, err)
		}
		found, merged = true, kubeconfig{
			cmp.Or(merged.CurrentContext, file.CurrentContext),
			append(merged.Contexts, file.Contexts...), append(merged.Clusters, file.Clusters...), append(merged.Users, file.Users...),
		}
	}
	if !found {
		return merged, missing
	}
	return merged, nil
}

func parseKubeconfig(text []byte, folder string) (file kubeconfig, err error) {
	root, problems := yamlfile.Parse(text)
	if len(problems) > 0 {
		return file, fmt.Errorf("line %d: %s", problems[0].Line, problems[0].Message)
	}
	// The decoder's message would quote a value, which may be a token.
	if root != nil && root.Decode(&file) != nil {
		return file, errors.New("this is not a kubeconfig; check it with kubectl config view")
	}
	for _, list := range [][]entry{file.Clusters, file.Users} {
		for i := range list {
			list[i].folder = folder
		}
	}
	return file, nil
}

func lookUp(kind, name string, list []entry) (entry, error) {
	if i := slices.IndexFunc(list, func(e entry) bool { return e.Name == name }); i >= 0 {
		return list[i], nil
	}
	return entry{}, fmt.Errorf("there is no %s %q", kind, name)
}

func (k kubeconfig) access(contextName string) (a access, err error) {
	if contextName == "" {
		return a, errors.New("there is no current-context; name one with kubernetes: {context: NAME}")
	}
	context, err := lookUp("context", contextName, k.Contexts)
	if err != nil {
		return a, err
	}
	var user entry
	cluster, err := lookUp("cluster", context.Context.Cluster, k.Clusters)
	if err == nil && context.Context.User != "" {
		user, err = lookUp("user", context.Context.User, k.Users)
	}
	if err != nil {
		return a, err
	}
	c, u := cluster.Cluster, user.User
	if u.Exec != nil || u.AuthProvider != nil || u.Username != "" || u.As != "" || c.ProxyURL != "" {
		return a, fmt.Errorf("context %q needs a plug-in, a password, impersonation or a proxy; "+
			"give its user a token, or run kubectl proxy and set kubernetes: {api_server: http://127.0.0.1:8001}", contextName)
	}

	a = access{serverName: c.ServerName, insecure: c.Insecure, namespace: content{text: []byte(cmp.Or(context.Context.Namespace, "default"))}}
	if a.token.file = user.path(u.TokenFile); a.token.file == "" {
		a.token.text = []byte(u.Token)
	}
	if a.server, err = config.ParseAPIServer(c.Server, u.Token+u.TokenFile != ""); err != nil {
		return a, fmt.Errorf("the server of cluster %q %w", cluster.Name, err)
	}
	var errs [3]error
	a.ca, errs[0] = cluster.content("certificate-authority", c.CA, c.CAData)
	a.cert, errs[1] = user.content("client-certificate", u.Cert, u.CertData)
	a.key, errs[2] = user.content("client-key", u.Key, u.KeyData)
	return a, errors.Join(errs[:]...)
}

func (e entry) path(name string) string {
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(e.folder, name)
}

func (e entry) content(key, file, data string) (content, error) {
	if data == "" {
		return content{file: e.path(file)}, nil
	}
	text, err := base64.StdEncoding.DecodeString(data)
	if err != nil {
		return content{}, fmt.Errorf("%s-data of %q is not base64", key, e.Name)
	}
	return content{text: text}, nil
}
