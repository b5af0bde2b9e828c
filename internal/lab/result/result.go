// Package result is what the saved forms of all lab commands have in common:
// a header, files that are written whole or not at all, and text that is safe
// to share and to print.
package result

import "time"

// Version is the format that this program writes, and the newest it reads.
const Version = 1

// A Status says how a command ended, and so decides its exit code.
type Status string

// The ways a command ends.
const (
	Done    Status = "done"
	Missed  Status = "missed"  // an objective or a baseline that the user set was not met
	Invalid Status = "invalid" // the figures do not describe the target
)

// A Header opens every result. Each command's result type embeds one.
type Header struct {
	Version int `json:"version"`
	// Kind is the name of the command whose result this is.
	Kind string `json:"kind"`
	// Verdict is the answer in one sentence.
	Verdict string `json:"verdict"`
	Status  Status `json:"status"`
	// Warnings are sentences that qualify the verdict.
	Warnings []string `json:"warnings,omitempty"`
	// Started is when measuring began. It is zero where nothing was measured.
	Started time.Time `json:"started,omitzero"`
	// Gate is nil unless a load run or a search was held against a baseline.
	Gate *Gate `json:"gate,omitempty"`
}

// NewHeader returns the header of a result that is done and has no verdict yet.
func NewHeader(kind string) Header {
	return Header{Version: Version, Kind: kind, Status: Done}
}

// Head returns h, which makes whatever embeds a Header a Result.
func (h *Header) Head() *Header { return h }

// A Result is a pointer to a struct that embeds a Header.
type Result interface{ Head() *Header }
