package proxy

import "example.com/plateau/internal/gateway/observe/logs"

// noteLogFields fills in the access log's own fields while the response's head is at hand.
func (x *exchange) noteLogFields(from source) source {
	root := x.root()
	root.response = from.Head()
	root.fillLogFields()
	return from
}

func (x *exchange) fillLogFields() {
	if x.Method == nil {
		return // the head could not be read
	}
	request := x.attrs()
	current, sent := x.in.Target, x.sentTarget
	if x.in.Target = x.originalTarget(); x.site.keyParameters != nil {
		x.hideKeys(x.site.keyParameters)
	}
	start := len(x.scratch)
	fields := x.scratch
	for _, field := range x.site.logFields {
		from := len(fields)
		fields = request.Append(fields, field.Value)
		end := len(fields)
		fields = logs.AppendField(fields, field.Name, fields[from:])
		fields = append(fields[:from], fields[end:]...)
	}
	x.in.Target, x.sentTarget, x.scratch, x.LogFields = current, sent, fields, fields[start:]
}
