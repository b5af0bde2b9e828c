package main

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
)

const maxSamples = 40

var (
	// pcrePiece is an escape, a class, the start of a look-around, or anything else.
	pcrePiece = regexp.MustCompile(`(?s)\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\(\?<?[=!]|\(\?>|[*+?]\+|.`)
	lookStart = regexp.MustCompile(`^\(\?<?[=!]$`)
	toRE2     = map[string]string{"(?>": "(?:", "*+": "*", "++": "+", "?+": "?", `\Z`: "$", `\h`: " ", `\ `: " ", `\1`: ".*", `\2`: ".*"}
)

// withoutLooks returns an expression that RE2 takes, and that matches at least what expr does.
// For each look-around it also returns two that lead through its content, with and without what follows.
func withoutLooks(expr string) (wider string, through []string) {
	var closers, inside []string
	var offsets []int
	depth, open := 0, 0
	for _, piece := range pcrePiece.FindAllString(expr, -1) {
		if other, ok := toRE2[piece]; ok {
			piece = other
		}
		starts := lookStart.MatchString(piece)
		if starts {
			piece = "(?:"
		}
		if starts && depth == 0 {
			closers, inside = append(closers, strings.Repeat(")", max(open, 0))), append(inside, "")
			offsets = append(offsets, len(wider))
		}
		step := map[byte]int{'(': 1, ')': -1}[piece[0]]
		if starts || depth > 0 {
			inside[len(inside)-1] += piece
			depth += step
		} else {
			wider += piece
			open += step
		}
	}
	for i, at := range offsets {
		through = append(through, wider[:at]+inside[i]+wider[at:], wider[:at]+inside[i]+closers[i])
	}
	return wider, through
}

// samples returns texts that take each way through a regular expression, with a word in its free parts.
func samples(expr, word string) (texts []string) {
	wider, through := withoutLooks(expr)
	for _, expr := range append([]string{wider}, through...) {
		if re, err := syntax.Parse(expr, syntax.Perl); err == nil {
			texts = append(texts, samplesOf(re, word)...)
		}
	}
	return unique(texts)
}

func samplesOf(re *syntax.Regexp, word string) (texts []string) {
	switch re.Op {
	case syntax.OpLiteral:
		if re.Flags&syntax.FoldCase != 0 {
			return []string{strings.ToLower(string(re.Rune))}
		}
		return []string{string(re.Rune)}
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return []string{".", word[:1]} // a lone dot is mostly one that should have been escaped
	case syntax.OpCharClass:
		return classSamples(re.Rune, word)
	case syntax.OpCapture:
		return samplesOf(re.Sub[0], word)
	case syntax.OpQuest, syntax.OpStar, syntax.OpPlus, syntax.OpRepeat:
		return repeatSamples(re, word)
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			texts = append(texts, samplesOf(sub, word)...)
		}
	case syntax.OpConcat:
		// One part varies at a time.
		var choices [][]string
		var usual []string
		for _, sub := range re.Sub {
			choices = append(choices, samplesOf(sub, word))
			usual = append(usual, first(choices[len(choices)-1]))
		}
		for i := range choices {
			for _, choice := range choices[i] {
				texts = append(texts, strings.Join(usual[:i], "")+choice+strings.Join(usual[i+1:], ""))
			}
		}
	default:
		return []string{""}
	}
	return spread(unique(texts), maxSamples)
}

func inClass(class []rune, r rune) bool {
	for bounds := range slices.Chunk(class, 2) {
		if bounds[0] <= r && r <= bounds[1] {
			return true
		}
	}
	return false
}

// classSamples returns all of a small class, which may stand for alternatives, and one of a large one.
func classSamples(class []rune, word string) (texts []string) {
	for _, r := range word + "7123456890abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_./~ !$&'()*+,:;=@?#%<>[]^`{|}\"\\" {
		if inClass(class, r) {
			texts = append(texts, string(r))
		}
	}
	texts = unique(texts)
	if len(texts) > 4 {
		return texts[:1]
	}
	return texts
}

func repeatSamples(re *syntax.Regexp, word string) (texts []string) {
	sub := re.Sub[0]
	texts = samplesOf(sub, word)
	takes := func(text string) bool {
		return sub.Op == syntax.OpAnyChar || sub.Op == syntax.OpAnyCharNotNL ||
			sub.Op == syntax.OpCharClass && !strings.ContainsFunc(text, func(r rune) bool { return !inClass(sub.Rune, r) })
	}
	switch {
	case re.Op == syntax.OpRepeat:
		return []string{strings.Repeat(first(texts), max(re.Min, 1)), strings.Repeat(first(texts), max(re.Min, re.Max))}
	case re.Op == syntax.OpQuest:
	case takes(word):
		texts = slices.DeleteFunc([]string{word, word + "/" + word + ".txt", word + " é"}, func(text string) bool { return !takes(text) })
	default:
		texts = append(texts, strings.Repeat(first(texts), 2))
	}
	if re.Op != syntax.OpPlus {
		texts = append(texts, "")
	}
	return texts
}

// spread returns at most n items, evenly from the first on.
func spread[T any](list []T, n int) (some []T) {
	if len(list) <= n {
		return list
	}
	for i := range n {
		some = append(some, list[i*len(list)/n])
	}
	return some
}

// nearMisses returns texts that a careless translation might match in the place of text.
func nearMisses(text string) []string {
	if text == "" {
		return nil
	}
	return []string{text + "x", strings.ToValidUTF8(text[:len(text)-1], ""), strings.ToUpper(text), "x" + text}
}

const unknownHost = "unknown.test"

// sampleHosts returns host names that the arguments of a server_name match.
func sampleHosts(names []string) (hosts []string) {
	for _, name := range names {
		switch expr, isRegexp := strings.CutPrefix(name, "~"); {
		case isRegexp:
			hosts = append(hosts, samples(strings.TrimPrefix(expr, "*"), "sub")...)
		case strings.HasPrefix(name, "."):
			hosts = append(hosts, name[1:], "sub"+name)
		case strings.HasPrefix(name, "*"):
			hosts = append(hosts, "sub"+name[1:], "deep.sub"+name[1:])
		default:
			hosts = append(hosts, strings.Replace(name, "*", "example.test", 1))
		}
	}
	return slices.DeleteFunc(hosts, func(host string) bool {
		return host == "" || host == "_" || strings.Contains(host, "..") || strings.ContainsFunc(host, func(r rune) bool {
			return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(".-_", r)
		})
	})
}
