package importer

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/internal/lab/result"
)

// variablePrefix keeps a parameter named pwd or github_token from reading a variable that was set for something else.
const variablePrefix = "LOAD_"

var (
	camelHump = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	// secretName matches a name in snake_case. The last word decides, so that token_type and max_tokens are kept.
	secretName = regexp.MustCompile(`passw(or)?d(\d|_?confirm\w*|_again|_repeat|_hash)?$|` +
		`(secret|token|passphrase|passcode|credentials?|signature|authorization|authentication|assertion|cookie|jwt|csrf|xsrf|` +
		`(api|access|secret|private|auth|app|client|license|subscription|session|functions|master|admin)_?key|sess(ion)?_?id|` +
		`code_verifier|card_?number|saml_?response|(auth|authorization|mfa|2fa|otp|totp|verification|recovery|security)_?code)$|` +
		`(^|_)(auth|pass|pwd|pw|pin|otp|totp|sig|sid|session|bearer|hmac|cvv|cvc)$|^key$`)
	// qualifier may follow a credential's name, as in api_key_v2 and password_old.
	qualifier = regexp.MustCompile(`(_?v?\d+|_(value|string|base|b64|old|new|current))+$`)
	// secretText is a credential's name unless its value is a number, as that of max_tokens is.
	secretText = regexp.MustCompile(`(secret|password|token|(api|access|secret)_?key)(s|_id)$`)
	// secretGroup names an object whose values are all credentials.
	secretGroup = regexp.MustCompile(`(?i)(secrets|passwords|api_?keys)$`)
	// doubtfulName is a credential's if its value is long: an OAuth code, but not a country's.
	doubtfulName = regexp.MustCompile(`(^|_)(code|key|ticket|nonce|appid|access|refresh)$`)
	// secretSection is a segment of a path that a token follows.
	secretSection = regexp.MustCompile(`(?i)token|reset|verif|confirm|invit|activat|magic|unsubscribe|session|secret|password|hook|key`)
	// knownToken is a JWT, a private key, or a token whose issuer gives it a prefix.
	knownToken = regexp.MustCompile(`eyJ[\w-]{4,}\.[\w-]+\.[\w.-]*|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]+-----END [A-Z ]+-----|` +
		`\b(?:[sr]k_(?:live|test)_|sk-(?:proj|ant)-|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|AKIA|AIza|bot\d+:)[\w-]{12,}`)
	// namedValues find a name and a value in text of no known format: a URL, a quoted field, XML, a part of a form.
	namedValues = []*regexp.Regexp{
		regexp.MustCompile(`([\w.-]+)\\?["']?\s*[:=]\s*\\?"((?:[^"\\]|\\[^"])+)`),
		regexp.MustCompile(`([\w.-]+)["']?\s*[:=]\s*'([^']+)`),
		regexp.MustCompile(`([\w.\[\]-]+)=([^&;?#\s"'<>\\]+)`),
		regexp.MustCompile(`(?m)^\s*([\w.-]+): +([^\s"'][^\r\n]*)`),
		regexp.MustCompile(`<([\w:.-]+)[^<>]*>(?:<!\[CDATA\[)?([^<]*[^<\s\]>])`),
		regexp.MustCompile(`; name="([^"]+)"(?:\r?\n[^\r\n]+)*\r?\n\r?\n([^\r\n]+)`),
		regexp.MustCompile(`\b(Bearer) ([\w.~+/=-]{8,})`),
	}
	urlPassword = regexp.MustCompile(`://[^/\s:@]*:([^/\s]+)@`)
)

// A value this long is unlikely to be a word, or to turn up by chance.
const longValue = 16

func isSecret(name, value string) bool {
	if value == "" || value == "true" || value == "false" {
		return false
	}
	name = nonWord.ReplaceAllString(camelHump.ReplaceAllString(name, "${1}_$2"), "_")
	name = strings.ToLower(strings.Trim(name, "_"))
	if bare := qualifier.ReplaceAllString(name, ""); bare != "key" && secretName.MatchString(bare) { // key1 is only an example's field
		return true
	}
	return secretName.MatchString(name) || secretText.MatchString(name) && strings.Trim(value, "0123456789.") != "" ||
		len(value) >= longValue && doubtfulName.MatchString(name)
}

// secrets replaces credentials with variables.
type secrets struct {
	// byName gives all values of a name one variable. A log has those of many users.
	byName bool
	// variables has the variable of each value, and meanings what each variable stands for.
	variables, meanings map[string]string
	// seen has the name of each credential that is long enough to recognise elsewhere.
	seen map[string]string
	// repeats matches those, once recall has been called.
	repeats *regexp.Regexp
}

func newSecrets() *secrets {
	return &secrets{variables: map[string]string{}, meanings: map[string]string{}, seen: map[string]string{}}
}

// variable returns what stands for a credential.
func (s *secrets) variable(name, value, meaning string) string {
	if marked.FindString(value) == value {
		return value
	}
	variable := variablePrefix + strings.ToUpper(cmp.Or(identifier(name), "secret"))
	if !s.byName {
		s.remember(name, value)
		if s.variables[value] == "" {
			s.variables[value] = unique(variable, func(v string) bool { return s.meanings[v] != "" })
		}
		variable = s.variables[value]
	}
	s.meanings[variable] = cmp.Or(s.meanings[variable], meaning)
	return mark(variable)
}

func (s *secrets) named(name, value string) string {
	return s.variable(name, value, "the value of "+identifier(name))
}

func (s *secrets) remember(name, value string) {
	const shortest, longest, most = 8, 4096, 1000
	// A password such as "password" would take the place of ordinary words.
	isWord := len(value) < longValue && strings.Trim(value, "abcdefghijklmnopqrstuvwxyz") == ""
	if len(value) >= shortest && len(value) <= longest && len(s.seen) < most && !isWord && !hasMark(value) && strings.ToValidUTF8(value, "") == value {
		s.seen[value] = cmp.Or(s.seen[value], name)
	}
}

func (s *secrets) rememberCookies(header string) {
	for cookie := range strings.SplitSeq(header, ";") {
		name, raw, _ := strings.Cut(strings.TrimSpace(cookie), "=")
		if value, _ := unescape(raw); isSecret(name, value) || result.LooksSecret(value) {
			s.remember(name, raw)
			s.remember(name, value)
		}
	}
}

// recall has the credentials seen so far replaced under any name.
func (s *secrets) recall() {
	values := slices.SortedFunc(maps.Keys(s.seen), func(a, b string) int { return len(b) - len(a) })
	for i, value := range values {
		values[i] = regexp.QuoteMeta(value)
	}
	if len(values) > 0 {
		s.repeats = regexp.MustCompile(strings.Join(values, "|"))
	}
}

// value returns a named value without its credentials.
func (s *secrets) value(name, value string) string {
	if isSecret(name, value) {
		return s.named(name, value)
	}
	return s.text(value)
}

// text replaces the credentials that can be recognised in text of any format.
func (s *secrets) text(text string) string {
	if strings.ContainsAny(text, ":=< ") {
		for _, pattern := range namedValues {
			text = replaceLastGroup(pattern, text, func(name, value string) string {
				if isSecret(name, value) {
					return s.named(name, value)
				}
				return value
			})
		}
		text = replaceLastGroup(urlPassword, text, func(_, value string) string { return s.named("password", value) })
	}
	if len(text) >= longValue {
		text = replaceAroundMarks(knownToken, text, func(token string) string { return s.variable("token", token, "a token") })
	}
	if s.repeats != nil {
		text = replaceAroundMarks(s.repeats, text, func(value string) string { return s.named(s.seen[value], value) })
	}
	return text
}

func replaceAroundMarks(pattern *regexp.Regexp, text string, replace func(string) string) string {
	return aroundMarks(text, func(text string) string { return pattern.ReplaceAllStringFunc(text, replace) })
}

// replaceLastGroup gives replace the first and last groups of each match, and puts its result in place of the last.
func replaceLastGroup(pattern *regexp.Regexp, text string, replace func(first, last string) string) string {
	var replaced strings.Builder
	done := 0
	for _, at := range pattern.FindAllStringSubmatchIndex(text, -1) {
		start, end := at[len(at)-2], at[len(at)-1]
		replaced.WriteString(text[done:start] + replace(text[at[2]:at[3]], text[start:end]))
		done = end
	}
	return replaced.String() + text[done:]
}

// query is for a query or a form. What has no credential keeps its spelling.
func (s *secrets) query(raw string) string {
	pairs := strings.Split(raw, "&")
	for i, pair := range pairs {
		rawName, rawValue, hasValue := strings.Cut(pair, "=")
		name, _ := unescape(rawName)
		value, _ := unescape(rawValue)
		if hidden := s.text(name); hidden != name {
			rawName = aroundMarks(hidden, url.QueryEscape)
		}
		if hidden := s.value(name, value); hidden != value {
			rawValue = aroundMarks(hidden, url.QueryEscape)
		}
		if pairs[i] = rawName; hasValue {
			pairs[i] += "=" + rawValue
		}
	}
	return strings.Join(pairs, "&")
}

// target is for a path and its query.
func (s *secrets) target(raw string) string {
	path, query, hasQuery := strings.Cut(raw, "?")
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		if i > 0 && len(segment) >= longValue && strings.ContainsAny(segment, "0123456789") && secretSection.MatchString(segments[i-1]) {
			segments[i] = s.variable("path_token", segment, "the token in a path")
		} else {
			segments[i] = s.text(segment)
		}
	}
	if path = strings.Join(segments, "/"); hasQuery {
		return path + "?" + s.query(query)
	}
	return path
}

func (s *secrets) header(name, value string) string {
	switch lower := strings.ToLower(name); {
	case value == "":
		return ""
	case lower == "authorization" || lower == "proxy-authorization":
		return s.authorization(name, value)
	case lower == "cookie":
		s.rememberCookies(value)
		return s.variable(name, value, "the whole Cookie header")
	case lower == "referer" || lower == "origin":
		value, _, _ = strings.Cut(value, "#")
		return s.text(s.target(value))
	case lower == "content-type" || lower == "user-agent" || lower == "host" || strings.HasPrefix(lower, "accept"):
		return value
	case result.LooksSecret(value) || strings.HasSuffix(lower, "-key") || strings.Contains(lower, "auth"):
		return s.named(name, value)
	}
	return s.value(name, value)
}

func (s *secrets) authorization(name, value string) string {
	scheme, credentials, _ := strings.Cut(value, " ")
	switch credentials = strings.TrimSpace(credentials); strings.ToLower(scheme) {
	case "basic":
		if plain, err := base64.StdEncoding.DecodeString(credentials); err == nil {
			user, password, _ := strings.Cut(string(plain), ":")
			s.remember("password", cmp.Or(password, user))
		}
		return scheme + " " + s.variable("basic_auth", credentials, "user:password in base64")
	case "bearer", "token":
		return scheme + " " + s.variable("token", credentials, "the token after "+scheme)
	}
	return s.variable(name, value, "the whole "+name+" header")
}

var envPlaceholder = regexp.MustCompile(`\{\{env\.(\w+)\}\}`)

// usedIn lists the variables of a scenario.
func (s *secrets) usedIn(im *Import) (variables []Variable, err error) {
	text, err := im.Scenario.Marshal()
	for _, match := range envPlaceholder.FindAllSubmatch(text, -1) {
		name := string(match[1])
		if v := (Variable{name, s.meanings[name]}); v.Meaning != "" && !slices.Contains(variables, v) {
			variables = append(variables, v)
		}
	}
	return variables, err
}
