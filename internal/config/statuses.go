package config

import (
	"errors"
	"math/bits"
	"net/http"
	"strconv"
	"strings"
)

const statusEnd = 600

// A StatusSet is a set of HTTP statuses.
type StatusSet [(statusEnd + 63) / 64]uint64

// Has reports whether status is in the set.
func (s *StatusSet) Has(status int) bool {
	return uint(status) < statusEnd && s[status/64]&(1<<(status%64)) != 0
}

func (s *StatusSet) add(first, last int) {
	for status := first; status <= last; status++ {
		s[status/64] |= 1 << (status % 64)
	}
}

func (s *StatusSet) addAll(other StatusSet) {
	for i := range s {
		s[i] |= other[i]
	}
}

// firstNonError returns the lowest status in the set that is below 400, if there is one.
func (s *StatusSet) firstNonError() (status int, found bool) {
	for status := range http.StatusBadRequest {
		if s.Has(status) {
			return status, true
		}
	}
	return 0, false
}

func (s *StatusSet) size() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// String lists the statuses, with runs as ranges.
func (s *StatusSet) String() string {
	var runs []string
	for status := 0; status < statusEnd; status++ {
		if !s.Has(status) {
			continue
		}
		run := strconv.Itoa(status)
		if s.Has(status + 1) {
			for s.Has(status + 1) {
				status++
			}
			run += "-" + strconv.Itoa(status)
		}
		runs = append(runs, run)
	}
	return strings.Join(runs, ", ")
}

// successStatuses are those to which nginx adds a header unless it is told "always".
const successStatuses = "200 201 204 206 301-304 307 308"

// parseStatusSet reads statuses such as "404, 5xx, 401-403".
func parseStatusSet(text string) (set StatusSet, err error) {
	text = strings.NewReplacer("success", successStatuses, ",", " ").Replace(strings.ToLower(text))
	err = errors.New("is not a status; write it like 404, 4xx, 500-504 or success")
	for item := range strings.FieldsSeq(text) {
		from, to, isRange := strings.Cut(item, "-")
		if class, ok := strings.CutSuffix(item, "xx"); ok {
			from, to = class+"00", class+"99"
		} else if !isRange {
			to = from
		}
		first, _ := strconv.Atoi(from)
		last, _ := strconv.Atoi(to)
		if first < 100 || last < first || last >= statusEnd {
			return set, err
		}
		set.add(first, last)
	}
	if set == (StatusSet{}) {
		return set, err
	}
	return set, nil
}
