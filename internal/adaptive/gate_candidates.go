package adaptive

const (
	// The first fewClasses go to any key that is seen twice. More classes than that, each with
	// few replies, would learn a queue as their usual latency, and join its limit too late.
	fewClasses = 16
	// A further key must be frequent, with warmUp requests in about frequentWithin seconds, or
	// distinct, with distinctRun replies in a row that are unlike those of the class it shares.
	frequentWithin = 3
	distinctRun    = 4
)

// candidates watches keys that have no class, each in the slot that it picks.
type candidates [256]candidate

type candidate struct {
	key uint64
	// requests are counted from the second since, and unlike replies from the last usual one.
	since            uint32
	requests, unlike uint16
}

func (cs *candidates) slot(key uint64) *candidate { return &cs[key>>24%uint64(len(cs))] }

// count notes a request. It returns nil if the slot stays with a key that is seen more often.
func (cs *candidates) count(key uint64, now float64) *candidate {
	c, second := cs.slot(key), uint32(now)
	switch {
	case c.key == key && second-c.since > frequentWithin:
		c.requests, c.since = 2, second
	case c.key == key:
		c.requests++
	case c.requests > 1:
		c.requests--
		return nil
	default:
		*c = candidate{key: key, requests: 1, since: second}
	}
	return c
}

// compare notes whether a reply was unlike the others of its class.
func (cs *candidates) compare(key uint64, unlike bool) {
	switch c := cs.slot(key); {
	case c.key != key:
	case unlike:
		c.unlike++
	default:
		c.unlike = 0
	}
}

func (c *candidate) distinct() bool { return c.unlike >= distinctRun }

// deserves reports whether it should have a class, beside so many others.
func (c *candidate) deserves(classes int) bool {
	switch {
	case classes < fewClasses:
		return c.requests > 1
	case classes < MaxClasses/2 && c.distinct(): // a site's assets must leave room for frequent keys
		return true
	}
	return c.requests >= warmUp
}
