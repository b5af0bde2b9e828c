package scenario

import (
	"example.com/plateau/internal/lab/load/target"
)

// A Session is what one user knows: values and cookies. Its memory is used again
// from flow to flow. The zero value is ready for use.
type Session struct {
	Vars    target.Vars
	cookies jar
	scratch []byte
}

// NewUser returns the session in which a user, counted from zero, goes through p.Setup.
func (p *Program) NewUser(user int64) *Session {
	s := new(Session)
	s.reset(p.initial, nil, user)
	s.draw(p.tables, true, user)
	return s
}

// Begin starts the flow of a number, with a copy of what user knows, and returns its steps.
func (s *Session) Begin(p *Program, user *Session, number int64) []*Action {
	s.reset(user.Vars.Values, user.cookies, number)
	s.draw(p.tables, false, number)
	return p.flow(number).Actions
}

func (s *Session) reset(values [][]byte, cookies jar, number int64) {
	own := s.Vars.Values
	if len(own) != len(values) {
		own = make([][]byte, len(values))
	}
	for i, value := range values {
		own[i] = append(own[i][:0], value...)
	}
	s.Vars, s.cookies = target.Vars{Seq: number + 1, Values: own}, append(s.cookies[:0], cookies...)
}

func (s *Session) draw(tables []*table, ofUser bool, number int64) {
	for _, t := range tables {
		if t.ofUser != ofUser {
			continue
		}
		for i, cell := range t.rows[number%int64(len(t.rows))] {
			s.Vars.Values[t.slots[i]] = append(s.Vars.Values[t.slots[i]][:0], cell...)
		}
	}
}
