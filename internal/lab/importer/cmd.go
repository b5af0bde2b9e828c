package importer

import (
	"fmt"
	"regexp"
	"strings"
)

// forCmd matches a command for Windows' cmd, which escapes quotes and line ends with a caret.
var forCmd = regexp.MustCompile(`(?im)^\s*curl(\.exe)?\s+([^'\n]*\s)?\^("|$)`)

// cmdCommands returns the words of each curl in a script for cmd.
func cmdCommands(script string) (commands [][]word, err error) {
	for line := 1; script != ""; {
		var command []cmdChar
		start := line
		command, script = nextCmdCommand(script, &line)
		words, closed := splitWindowsArguments(command)
		switch {
		case len(words) > 0 && strings.HasPrefix(words[0].text, "-"):
			return nil, fmt.Errorf("line %d: an option begins the line; end the line before it with ^ and no space", start)
		case len(words) == 0 || !curlProgram.MatchString(words[0].text):
		case !closed:
			return nil, fmt.Errorf("line %d: a quote is not closed", start)
		default:
			commands = append(commands, words)
		}
	}
	return commands, nil
}

type cmdChar struct {
	c    byte
	line int
}

// nextCmdCommand does cmd's part: it takes out the carets, and finds the command's end.
func nextCmdCommand(script string, line *int) (command []cmdChar, rest string) {
	quoted := false
	for i := 0; i < len(script); i++ {
		switch c := script[i]; {
		case c == '\n':
			*line++
			return command, script[i+1:]
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '&' || c == '|':
			return command, script[i+1:]
		case c == '^':
			// After a line end the next character is escaped, even another line end.
			if i++; i < len(script) && script[i] == '\n' {
				i, *line = i+1, *line+1
			}
			if i >= len(script) {
				return command, ""
			}
			if script[i] == '\n' {
				*line++
			}
		}
		command = append(command, cmdChar{script[i], *line})
	}
	return command, ""
}

// splitWindowsArguments does the program's part. Browsers double every backslash, not only those before a quote.
func splitWindowsArguments(command []cmdChar) (words []word, closed bool) {
	var text []byte
	line, quoted := 0, false
	command = append(command, cmdChar{c: ' '})
	for i := 0; i < len(command); i++ {
		c, next := command[i].c, command[min(i+1, len(command)-1)].c
		if !quoted && (c == ' ' || c == '\t' || c == '\n') {
			if line > 0 {
				words, text, line = append(words, word{string(text), line}), nil, 0
			}
			continue
		}
		if line == 0 {
			line = command[i].line
		}
		switch {
		case c == '\\' && (next == '\\' || next == '"'), c == '"' && next == '"' && quoted:
			text, i = append(text, next), i+1
		case c == '"':
			quoted = !quoted
		default:
			text = append(text, c)
		}
	}
	if quoted {
		words = append(words, word{string(text), line})
	}
	return words, !quoted
}
