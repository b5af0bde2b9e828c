package main

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/template"

	sprig "github.com/go-task/slim-sprig/v3"
	"github.com/nikolalohinski/gonja/v2"
	"github.com/nikolalohinski/gonja/v2/exec"
	"go.yaml.in/yaml/v4"

	"example.com/plateau/internal/files/textfile"
)

const maxFileSize = 8 << 20

//go:embed standins.yaml
var usualStandIns []byte

// standIns are what a config may lack. standins.yaml explains them.
type standIns struct {
	Values    map[string]any
	Includes  map[string]string
	Variables map[string]string
}

// readStandIns returns the usual ones if path is empty.
func readStandIns(path string) (s standIns, err error) {
	text := usualStandIns
	if path != "" {
		if text, err = textfile.Read(path, maxFileSize); err != nil {
			return s, err
		}
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&s); err != nil {
		return s, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

var (
	goTag    = regexp.MustCompile(`\{\{-?\s*(?:[.$]|/\*|(?:if|range|with|end)\b)`)
	jinjaTag = regexp.MustCompile(`\{%.*%\}|\{\{-?\s*\w.*\}\}`)
	// A printed tag has nothing but a name, and perhaps filters.
	printedTag = regexp.MustCompile(`\{\{-?\s*(?:\.Env\.|\.)?([A-Za-z_]\w*)([\w.]*)\s*-?\}\}`)
	// nginx's own variables may have braces too, but are in lower case.
	shellVariable = regexp.MustCompile(`\$\{([A-Z][A-Z0-9_]+)(?::?-([^}]*))?\}|\$([A-Z][A-Z0-9_]+)\b`)
	// The first alternatives pass over comments, strings and named groups.
	placeholder = regexp.MustCompile(`(?m)(?:^|\s)(?:#.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|(?:\?P?|\\k)<\w+>|<([A-Za-z][\w.-]*)>`)
)

// fill returns the config that a template produces. Any other text stays as it is.
func (s standIns) fill(text string) (_ string, err error) {
	text = replaceGroups(printedTag, text, func(tag []string) string {
		bound := regexp.MustCompile(`\{%-?\s*(?:for|set|with|macro)\b[^=%]*\b` + tag[1] + `\b|^(?:end|else)$`)
		if _, known := s.Values[tag[1]]; known || bound.MatchString(text) || bound.MatchString(tag[1]) {
			return tag[0]
		}
		return s.value(tag[1]+tag[2], "")
	})
	if goTag.MatchString(text) {
		text, err = s.fillGo(text)
	} else if jinjaTag.MatchString(text) {
		text, err = s.fillJinja(text)
	}
	text = replaceGroups(shellVariable, text, func(reference []string) string {
		name := reference[1] + reference[3]
		if regexp.MustCompile(`(?i)\b(?:set|(?:map|geo)\s+\S+)\s+\$` + name + `\b|<` + name + `>`).MatchString(text) {
			return reference[0]
		}
		return s.value(name, reference[2])
	})
	return replaceGroups(placeholder, text, func(match []string) string {
		if match[1] == "" {
			return match[0]
		}
		return s.value(match[1], "")
	}), err
}

func replaceGroups(re *regexp.Regexp, text string, replacement func(groups []string) string) string {
	var b strings.Builder
	at, groups := 0, re.FindAllStringSubmatch(text, -1)
	for i, match := range re.FindAllStringIndex(text, -1) {
		b.WriteString(text[at:match[0]] + replacement(groups[i]))
		at = match[1]
	}
	return b.String() + text[at:]
}

var guesses = []struct {
	name  *regexp.Regexp
	value string
}{
	{regexp.MustCompile(`(?:^|-)(?:https|ssl|tls)-port$`), "8443"},
	{regexp.MustCompile(`port$`), "8080"},
	{regexp.MustCompile(`(?:size|limit)$`), "2m"},
	{regexp.MustCompile(`(?:timeout|processes|connections)$`), "60"},
	{regexp.MustCompile(`(?:scheme|proto|protocol)$`), "http"},
	{regexp.MustCompile(`(?:path|dir|root|folder|file|cert|key|prefix)$`), "/NAME"},
	{regexp.MustCompile(``), "NAME.test"},
}

// value returns a variable's value, or else the fallback, or else a guess.
func (s standIns) value(name, fallback string) string {
	if value, ok := s.Values[name]; ok {
		return fmt.Sprint(value)
	}
	name = strings.ToLower(strings.NewReplacer("_", "-", ".", "-").Replace(name))
	for _, guess := range guesses {
		if guess.name.MatchString(name) {
			fallback = cmp.Or(fallback, strings.ReplaceAll(guess.value, "NAME", name))
		}
	}
	return fallback
}

func isTrue(value any) bool {
	return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(fmt.Sprint(value)))
}

func (s standIns) fillGo(text string) (string, error) {
	functions := sprig.HermeticTxtFuncMap()
	functions["toBool"] = isTrue
	t, err := template.New("").Option("missingkey=zero").Funcs(functions).Parse(text)
	if err != nil {
		return "", err
	}
	environment := map[string]string{}
	data := map[string]any{"Env": environment}
	for name, value := range s.Values {
		data[name], environment[name] = value, fmt.Sprint(value)
	}
	var b strings.Builder
	err = t.Execute(&b, data)
	return b.String(), err
}

// Ansible adds this filter to Jinja. Registering fails only for a name that is taken.
var _ = gonja.DefaultEnvironment.Filters.Register("bool", func(_ *exec.Evaluator, in *exec.Value, _ *exec.VarArgs) *exec.Value {
	return exec.AsValue(isTrue(in.Interface()))
})

func (s standIns) fillJinja(text string) (string, error) {
	t, err := gonja.FromString(text)
	if err != nil {
		return "", err
	}
	return t.ExecuteToString(exec.NewContext(s.Values))
}
