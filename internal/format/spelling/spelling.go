// Package spelling finds the word that a typo was meant to be.
package spelling

import (
	"strings"
	"unicode"
)

// Nearest returns the known word that was probably meant, or "".
func Nearest(word string, known []string) string {
	word = strings.ToLower(word)
	best, least := "", min(2+len(word)/4, 6)
	if len(word) < 3 || !strings.ContainsFunc(word, unicode.IsLetter) {
		return "" // a number is no typo for its neighbour
	}
	for _, candidate := range known {
		if max(len(word)-len(candidate), len(candidate)-len(word)) >= least {
			continue
		}
		if d := editDistance(word, strings.ToLower(candidate)); d < least {
			best, least = candidate, d
		}
	}
	return best
}

// editDistance counts insertions, deletions, changes and swaps of neighbours.
func editDistance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			change := old[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, old[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}

// OneSlip reports whether word is known but for its case, or one wrong letter or swap.
func OneSlip(word, known string) bool {
	return max(len(word)-len(known), len(known)-len(word)) <= 1 && editDistance(strings.ToLower(word), known) <= 1
}
