package load

import (
	"encoding/json"
	"strings"

	"example.com/plateau/internal/lab/result"
)

// UnmarshalJSON redacts what it reads, so that a credential in a saved result does
// not spread to the reports and merges that are made from it.
func (s *Setup) UnmarshalJSON(text []byte) error {
	type plain Setup
	if err := json.Unmarshal(text, (*plain)(s)); err != nil {
		return err
	}
	s.URL = result.RedactURL(s.URL)
	for i, line := range s.Headers {
		name, value, _ := strings.Cut(line, ": ")
		s.Headers[i] = name + ": " + result.RedactHeader(name, value)
	}
	return nil
}

// RequestsPerFlow returns the mean number of steps in a flow. Without a scenario it is 1.
func (s Setup) RequestsPerFlow() (mean float64) {
	for _, flow := range s.Flows {
		mean += flow.Share * float64(len(flow.Steps))
	}
	return max(mean, 1)
}
