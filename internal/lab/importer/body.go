package importer

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/lab/scenario"
)

// setBody gives a step its body, under json or form where that sends the same.
// It reports whether the key that it chose implies contentType.
func setBody(step *scenario.Step, contentType, body string, s *secrets) (implied bool) {
	mediaType, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	switch start := strings.TrimSpace(body); {
	case body == "":
	case strings.IndexAny(start, "{[") == 0 && json.Valid([]byte(body)):
		w := jsonWriter{secrets: s}
		w.write("", gjson.Parse(body), 0)
		if strings.HasSuffix(mediaType, "json") && !w.unfitForYAML {
			step.JSON = scenario.JSON(template(w.String()))
			return contentType == "application/json"
		}
		if hasMark(w.String()) {
			body = w.String()
		}
		step.Body = template(body)
	case mediaType == target.FormType && strings.IndexAny(start, "{[<") != 0:
		body = s.query(body)
		if step.Form = formOf(body); step.Form != nil {
			return contentType == target.FormType
		}
		step.Body = template(body)
	default:
		step.Body = template(s.text(body))
	}
	return false
}

// formOf returns nil for a form that a map cannot hold.
func formOf(body string) map[string]string {
	form := map[string]string{}
	for pair := range strings.SplitSeq(body, "&") {
		rawName, rawValue, hasValue := strings.Cut(pair, "=")
		name, nameOK := unescape(rawName)
		value, valueOK := unescape(rawValue)
		if _, twice := form[template(name)]; twice || !hasValue || !nameOK || !valueOK || name == "<<" {
			return nil
		}
		form[template(name)] = template(value)
	}
	return form
}

// A jsonWriter writes JSON without its credentials, and spells strings as a scenario will.
type jsonWriter struct {
	strings.Builder
	secrets *secrets
	// unfitForYAML means that the value would not come back the same from YAML.
	unfitForYAML bool
}

// maxDepth bounds the work on nested JSON. What is deeper is searched as text.
const maxDepth = 32

func (w *jsonWriter) write(name string, value gjson.Result, depth int) {
	switch {
	case value.Type == gjson.String:
		w.WriteString(scenario.QuoteJSON(w.secrets.value(name, value.Str)))
	case value.Type == gjson.Number && isSecret(name, value.Raw):
		w.WriteString(w.secrets.named(name, value.Raw)) // without quotes, so that it stays a number
		w.unfitForYAML = true
	case value.Type != gjson.JSON:
		_, err := strconv.ParseFloat(value.Raw, 64)
		w.unfitForYAML = w.unfitForYAML || value.Type == gjson.Number && err != nil
		w.WriteString(value.Raw)
	case depth == maxDepth:
		w.WriteString(w.secrets.text(value.Raw))
		w.unfitForYAML = true
	case value.IsArray():
		w.WriteByte('[')
		for i, item := range value.Array() {
			if i > 0 {
				w.WriteByte(',')
			}
			w.write(name, item, depth+1)
		}
		w.WriteByte(']')
	default:
		w.writeObject(name, value, depth)
	}
}

func (w *jsonWriter) writeObject(objectName string, object gjson.Result, depth int) {
	seen := map[string]bool{}
	w.WriteByte('{')
	for key, item := range object.ForEach {
		if len(seen) > 0 {
			w.WriteByte(',')
		}
		w.unfitForYAML, seen[key.Str] = w.unfitForYAML || seen[key.Str] || key.Str == "<<", true
		w.WriteString(scenario.QuoteJSON(key.Str) + ":")
		name := key.Str
		if name == "value" { // as in {"name": "password", "value": "..."}
			name = cmp.Or(object.Get("name").Str, object.Get("key").Str, objectName)
		} else if secretGroup.MatchString(objectName) && !isSecret(name, item.Raw) {
			name = objectName
		}
		w.write(name, item, depth+1)
	}
	w.WriteByte('}')
}
