package importer

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// A word is an argument of a command, without its quotes.
type word struct {
	text string
	line int
}

var (
	curlProgram = regexp.MustCompile(`(?i)(^|[/\\])curl(\.exe)?$`)
	// pageMarkup is what comes along from a page of documentation: a fence or a prompt.
	pageMarkup = regexp.MustCompile("(?m)^[ \t]*(?:```\\w*[ \t]*$|[$%>] +(curl))")
	// Backslashes mean less between double quotes.
	bareEscape, quotedEscape = regexp.MustCompile(`(?s)\\(.)`), regexp.MustCompile("\\\\([\"\\\\$`])")
	shellName                = regexp.MustCompile(`^[A-Za-z_]\w{0,63}$`)
)

// bashCommands returns the words of each curl in a script, which is parsed and never run.
func bashCommands(script string) (commands [][]word, err error) {
	script = pageMarkup.ReplaceAllString(script, "$1")
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if failed, ok := errors.AsType[syntax.ParseError](err); ok {
		// The parser's message may quote a credential.
		return nil, fmt.Errorf("line %d: a shell could not read this; check its quotes", failed.Pos.Line())
	} else if err != nil {
		return nil, errors.New("bash could not read this; copy the command for bash or cmd")
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if statement, ok := node.(*syntax.Stmt); ok && err == nil {
			var words []word
			if words, err = curlWords(statement, script); words != nil {
				commands = append(commands, words)
			}
		}
		return err == nil
	})
	return commands, err
}

// curlWords returns nil for a statement that does not call curl.
func curlWords(statement *syntax.Stmt, script string) (words []word, err error) {
	call, ok := statement.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 {
		return nil, nil
	}
	line, after := statement.Pos().Line(), script[min(int(statement.End().Offset()), len(script)):]
	switch program := call.Args[0].Lit(); {
	case strings.HasPrefix(program, "-"):
		return nil, fmt.Errorf(`line %d: an option begins the line; end the line before it with \ and no space`, line)
	case !curlProgram.MatchString(program):
		return nil, nil
	case statement.Background && after != "" && !strings.ContainsAny(after[:1], " \n"):
		return nil, fmt.Errorf("line %d: an & ends the command early; put the URL in quotes", line)
	}
	for _, redirect := range statement.Redirs {
		if redirect.Op == syntax.RdrIn {
			return nil, fmt.Errorf("line %d: < reads a file; write the value in its place, in quotes", redirect.Pos().Line())
		}
	}
	for _, arg := range call.Args {
		text, err := unquote(arg.Parts, bareEscape)
		if err != nil {
			return nil, err
		}
		words = append(words, word{text, int(arg.Pos().Line())})
	}
	return words, nil
}

// unquote keeps $NAME as a variable, and refuses every other expansion.
func unquote(parts []syntax.WordPart, escape *regexp.Regexp) (string, error) {
	var all strings.Builder
	for _, part := range parts {
		var text string
		var err error
		switch part := part.(type) {
		case *syntax.Lit:
			text = escape.ReplaceAllString(part.Value, "$1")
		case *syntax.SglQuoted:
			if text = part.Value; part.Dollar {
				text, _, err = expand.Format(&expand.Config{}, text, nil)
			}
		case *syntax.DblQuoted:
			text, err = unquote(part.Parts, quotedEscape)
		default:
			variable, ok := part.(*syntax.ParamExp)
			// Anything more than ${NAME}, such as a default, makes it longer.
			if !ok || variable.Param == nil || !shellName.MatchString(variable.Param.Value) ||
				int(part.End().Offset()-part.Pos().Offset()) > len("${}"+variable.Param.Value) {
				return "", fmt.Errorf("line %d: only a shell can work this value out, and nothing is run; write the value, or $NAME", part.Pos().Line())
			}
			text = mark(variable.Param.Value)
		}
		if err != nil {
			return "", err
		}
		all.WriteString(text)
	}
	return all.String(), nil
}
