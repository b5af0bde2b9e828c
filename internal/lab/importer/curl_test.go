package importer

import (
	"strings"
	"testing"
)

const asForm, asJSON = "|Content-Type: application/x-www-form-urlencoded|", "|Content-Type: application/json|"

func TestCurlCommandsGiveTheirRequests(t *testing.T) {
	for command, want := range map[string]string{
		`curl a.test`: "GET /",
		"```sh\n$ curl -sSLXPUT http://a.test/x#y | jq .\n```":                       "PUT /x",
		"# two\ncurl -I a.test/1 ;\ncurl --url 'a.test/2?f\\[a\\]=b c' -o /dev/null": "HEAD /1\nGET /2?f[a]=b%20c",
		`curl a.test -G -d a=1 --data-urlencode 'q=x&y'`:                             "GET /?a=1&q=x%26y",
		`curl a.test -d a=1 -d a=2`:                                                  "POST /" + asForm + "a=1&a=2",
		`curl a.test -d 'it'\''s={{x}}'`:                                             "POST /" + asForm + "it%27s=%7B%7Bx%7D%7D",
		`curl a.test --json '{"n": 1.50, "s": "\u007b{x}}"}'`:                        "POST /|Accept: application/json" + asJSON + `{"n":1.50,"s":"{{x}}"}`,
		`curl "$BASE/u/${ID}" -H "Authorization: Bearer $KEY" -H 'X-A;' -H X-B:`:     "GET /u/ID|Authorization: Bearer KEY|X-A: ",
		"curl 'https://a.test/' \\\n  -H 'content-type: text/plain' \\\n  -H 'sec-fetch-mode: cors' \\\n  --data-raw $'a\\'\\n\\u0021 100%s'":                                                    "POST /|Content-Type: text/plain|a'\n! 100%s",
		"curl ^\"https://a.test/?a=1^&b=^%^20^\" ^\r\n  -H ^\"content-type: application/json^\" ^\r\n  --data-raw ^\"^{^\\^\"a^\\^\":^\\^\"x^\\^\\n^\\^\"^}^\" &\r\ncurl ^\"https://a.test/2^\"": "POST /?a=1&b=%20" + asJSON + `{"a":"x\n"}` + "\nGET /2",
	} {
		program, _ := newLoader(t).load(t, mustImport(t, Curl, command, everything))
		if got := strings.Join(sent(program, 0), "\n"); got != want {
			t.Errorf("%s\n got %q\nwant %q", command, got, want)
		}
	}
}

func TestCurlMistakesNameTheLineAndNoValue(t *testing.T) {
	for command, want := range map[string]string{
		"curl a.test \\\n --aws-sigv4=hunter2": "line 2: --aws-sigv4 is not understood",
		"curl a.test -sEhunter2":               "line 1: -E is not understood",
		"curl a.test -d @hunter2":              "line 1: -d reads a file",
		"curl a.test -F f=@hunter2":            "line 1: -F reads a file",
		"curl a.test -H 'Bearer hunter2'":      "line 1: -H is not a valid header",
		"\ncurl a.test/$(echo hunter2)":        "line 2: only a shell",
		"curl a.test/${A:-hunter2}":            "line 1: only a shell",
		"curl a.test -u 'a:hunter2":            "line 1: a shell could not read",
		"curl a.test?a=1&key=hunter2":          "put the URL in quotes",
		"curl a.test \\ \n -u a:hunter2":       "line 2: an option begins the line",
		"curl ftp://a:hunter2@a.test":          "line 1: the URL is not",
		"curl a.test -d password=hunter2":      "--all-methods",
		"curl -H":                              "-H needs a value",
		"wget a.test":                          "no curl command",
	} {
		_, err := Curl(strings.NewReader(command), Options{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", command, err, want)
		}
	}
}

func TestCredentialsBecomeVariables(t *testing.T) {
	for _, rest := range []string{
		` -u ann:hunter2`, ` -b sid=hunter2`, ` --oauth2-bearer hunter2`, ` -H 'Authorization: hunter2'`, ` -H 'X-API-Key: hunter2'`,
		` -H 'Ocp-Apim-Subscription-Key: hunter2'`, ` -H 'X-Shop: hunter2hunter2hunter2'`, ` -e 'http://a.test/?token=hunter2'`,
		` http://ann:hunter2@a.test/`, `?api_key=hunter2`, `?accessToken=hunter2`, `?X-Amz-Signature=hunter2`, `?code=hunter2-hunter2-hunter2`,
		`?next=%2Fa%3Ftoken%3Dhunter2`, `/a\;jsessionid=hunter2`, `/reset/hunter2hunter2hunter2`, `/eyJhbGciOi.hunter2.x`,
		` -d 'user[password]=hunter2'`, ` -d '{"password": "hunter2"}'`, ` -F password=hunter2`, ` -d '<a><Password>hunter2</Password></a>'`,
		` --json '{"a": [{"client_secret": "hunter2"}]}'`, ` --json '{"password": "hunter2"'`, ` --json '[{"name": "pwd", "value": "hunter2"}]'`,
		` --json '{"query": "mutation { login(password: \"hunter2\") }"}'`, ` --json '{"db": "postgres://a:hunter2@db/"}'`,
		` --json '{"pin": 73412}'`, ` --json '{"token": {"value": "hunter2"}}'`, ` --json '{"password_confirmation": "hunter2"}'`,
		`?api_key_2=hunter2`, `?access_key_id=hunter2`, ` -d mfa_code=hunter2`, ` -H 'X-Api-Key-V2: hunter2'`, ` -H 'X-Hub-Signature-256: hunter2'`,
		` --json '{"passwordOld": "hunter2"}'`, ` --json '{"tokens": ["hunter2"]}'`, ` --json '{"secrets": {"db": "hunter2"}}'`,
		"/hunter2-abc?x=hunter2-abc\ncurl a.test -H 'Authorization: Bearer hunter2-abc'",
	} {
		im := mustImport(t, Curl, "curl a.test"+rest, everything)
		if _, text := newLoader(t).load(t, im); strings.Contains(text, "hunter2") || strings.Contains(text, "73412") || len(im.Variables) == 0 {
			t.Errorf("%s gave\n%s", rest, text)
		}
	}
	harmless := `curl 'a.test/sessions/17?author=ann&code=NO&sort_key=name&keyword=x&key1=a&token_id=7' --json '{"max_tokens": 5, "token_type": "a", "passenger": "b"}'`
	if im := mustImport(t, Curl, harmless, everything); len(im.Variables) > 0 {
		t.Errorf("took %v for credentials", im.Variables)
	}
}
