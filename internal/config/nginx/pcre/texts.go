package pcre

import (
	"regexp/syntax"
	"slices"
)

const maxTexts = 64

// Texts returns all that an RE2 expression with no anchors matches as a whole, or nil if that is more than a few.
func Texts(expr string) []string {
	re, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(texts(re))))
}

func texts(re *syntax.Regexp) (all []string) {
	switch re.Op {
	case syntax.OpEmptyMatch:
		return []string{""}
	case syntax.OpLiteral:
		if re.Flags&syntax.FoldCase == 0 {
			return []string{string(re.Rune)}
		}
	case syntax.OpCharClass:
		for span := range slices.Chunk(re.Rune, 2) {
			for r := span[0]; r <= span[1] && len(all) <= maxTexts; r++ {
				all = append(all, string(r))
			}
		}
	case syntax.OpQuest, syntax.OpAlternate, syntax.OpCapture:
		if re.Op == syntax.OpQuest {
			all = []string{""}
		}
		for _, sub := range re.Sub {
			own := texts(sub)
			all = append(all, own...)
			if own == nil {
				return nil
			}
		}
	case syntax.OpConcat:
		all = []string{""}
		for _, sub := range re.Sub {
			var longer []string
			for _, end := range texts(sub) {
				for _, start := range all {
					longer = append(longer, start+end)
				}
			}
			all = longer
			if len(all) > maxTexts {
				return nil
			}
		}
	}
	if len(all) > maxTexts {
		return nil
	}
	return all
}
