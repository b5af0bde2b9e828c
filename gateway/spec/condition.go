package spec

// Conditions hold for a request if each of them does.
type Conditions []Condition

// A Condition holds if a variable has one of some values.
type Condition struct {
	// Variable is a name such as "header.Accept", or text with variables in braces.
	Variable string
	// Values are each a text, "" for absent or empty, "*" for present, or "~" and a
	// regular expression. After a leading "=", the rest is a text whatever it starts with.
	Values []string
}
