package config

import "example.com/plateau/internal/files/yamlfile"

// document parses the YAML. The value has no node if there is nothing to go on with.
func (d *decoder) document(text []byte) value {
	root, problems := yamlfile.Parse(text)
	for _, p := range problems {
		d.errors.add(position{p.Line, p.Column}.problem(p.Message))
	}
	if root != nil {
		return d.value("the config", root)
	}
	if len(problems) == 0 {
		d.errors.add(position{1, 1}.problem("the file is empty; a config needs listeners and routes"))
	}
	return value{}
}

var isNull = yamlfile.IsNull
