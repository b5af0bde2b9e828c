package proxy

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/format/httpdate"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

var (
	expiresName      = []byte("Expires")
	cacheControlName = []byte("Cache-Control")
	longAgo          = []byte("Thu, 01 Jan 1970 00:00:01 GMT")
)

// edits are a route's changes to the fields of a message.
type edits struct {
	// remove also has the names that are set.
	remove [][]byte
	// lengths has a bit for the length of each of those, by which most fields need no comparison.
	lengths uint64
	// constant are the fields to append, unless some have variables. Then filled has them all, in order.
	constant httpmsg.Fields
	filled   []filledField
	// perServer are set for each attempt, since their variables depend on its server.
	perServer []filledField
	expires   time.Duration
	// expiresBy gives the lifetime for each response.
	expiresBy variable.Template
	forStatus []statusEdits
	// unexpiring are the same edits without the lifetime. It is nil if they give none.
	unexpiring *edits
}

type statusEdits struct {
	statuses config.StatusSet
	edits
}

// A filledField has either a value or a template.
type filledField struct {
	httpmsg.Field
	template variable.Template
	syntax   variable.Syntax
}

func newFilledField(name string, t variable.Template) filledField {
	if t.Constant() {
		return filledField{Field: httpmsg.Field{Name: []byte(name), Value: []byte(t.String())}}
	}
	return filledField{httpmsg.Field{Name: []byte(name)}, t, variable.SyntaxOfHeader(name)}
}

func newRequestEdits(r *config.Route, tables variable.Tables) edits {
	reserved := slices.Concat(r.Reserved, r.SecretHeaders())
	if r.AccelRedirect {
		reserved = slices.Concat(reserved, sendfileFields)
	}
	e := newEdits(r.RequestHeaders, reserved...)
	e.filled = slices.DeleteFunc(e.filled, func(f filledField) bool {
		needsServer := tables.Phase(f.template) == variable.Sending
		if needsServer {
			e.perServer = append(e.perServer, f)
		}
		return needsServer
	})
	return e
}

func newEdits(from config.HeaderEdits, alsoRemove ...string) (e edits) {
	for _, name := range slices.Concat(from.Remove, alsoRemove) {
		e.remove = append(e.remove, []byte(name))
	}
	for _, header := range from.Set {
		e.remove = append(e.remove, []byte(header.Name))
	}
	if e.expires = from.Expires; e.expires != 0 {
		e.remove = append(e.remove, expiresName, cacheControlName)
		e.filled = append(e.filled, newFilledField(string(cacheControlName), variable.Text(string(appendLifetime(nil, e.expires)))))
	}
	for _, name := range e.remove {
		e.lengths |= lengthBit(name)
	}
	if from.ExpiresBy != "" {
		e.expiresBy = config.MustTemplate(from.ExpiresBy)
	}
	for _, header := range slices.Concat(from.Set, from.Add) {
		e.filled = append(e.filled, newFilledField(header.Name, config.MustTemplate(header.Value)))
	}
	if !slices.ContainsFunc(e.filled, func(f filledField) bool { return f.template != nil }) {
		for _, f := range e.filled {
			e.constant = append(e.constant, f.Field)
		}
		e.filled = nil
	}
	for _, some := range from.ForStatus {
		e.forStatus = append(e.forStatus, statusEdits{some.Statuses, newEdits(some.HeaderEdits)})
	}
	if from.Expires > 0 || from.ExpiresBy != "" {
		from.Expires, from.ExpiresBy = 0, ""
		e.unexpiring = new(newEdits(from, alsoRemove...))
	}
	return e
}

func lengthBit(name []byte) uint64 { return 1 << (uint(len(name)) % 64) }

// appendLifetime appends the Cache-Control for a value of expires.
func appendLifetime(dst []byte, expires time.Duration) []byte {
	if expires < 0 {
		return append(dst, "no-cache"...)
	}
	return strconv.AppendInt(append(dst, "max-age="...), int64(expires/time.Second), 10)
}

func (e *edits) any() bool {
	return len(e.remove)+len(e.constant)+len(e.filled)+len(e.forStatus)+len(e.expiresBy) > 0
}

// apply removes what matches a name by same, and adds what is set.
func (e *edits) apply(x *exchange, fields *httpmsg.Fields, same func(a, b []byte) bool) {
	// Values come first, since they may read the fields that are about to go.
	old := len(*fields)
	if e.filled != nil {
		x.addFilled(fields, e.filled)
	}
	if len(e.remove) > 0 {
		kept := (*fields)[:old]
		kept.RemoveFunc(func(name []byte) bool { return e.lengths&lengthBit(name) != 0 && e.removes(name, same) })
		if len(kept) < old {
			*fields = append(kept, (*fields)[old:]...)
		}
	}
	*fields = append(*fields, e.constant...)
}

func (e *edits) removes(name []byte, same func(a, b []byte) bool) bool {
	return slices.ContainsFunc(e.remove, func(unwanted []byte) bool { return same(name, unwanted) })
}

// addFilled leaves out a field whose variables make it empty.
func (x *exchange) addFilled(fields *httpmsg.Fields, all []filledField) {
	request := x.attrs()
	for i := range all {
		if f := &all[i]; f.template == nil {
			fields.Add(f.Name, f.Value)
		} else if value := x.keep(request.AppendIn(x.scratch, f.template, f.syntax)); len(value) > 0 {
			fields.Add(f.Name, value)
		}
	}
}

// editForServer sets the request's fields that name the server of the attempt.
func (x *exchange) editForServer() {
	perServer := x.route.requestEdits.perServer
	for i := range perServer {
		x.out.Fields.Remove(perServer[i].Name)
	}
	x.addFilled(&x.out.Fields, perServer)
}

func (x *exchange) editResponse(from source) source {
	x.response = from.Head()
	// A browser that kept an error, or a redirect in place of one, would not ask again.
	failed := x.response.Status >= http.StatusBadRequest || x.Cause != record.OK || x.replaced != nil
	x.route.responseEdits.applyToResponse(x, x.response, !failed)
	if x.replaced != nil {
		x.setPageType(&x.response.Fields)
	}
	return from
}

func (e *edits) applyToResponse(x *exchange, head *httpmsg.Response, mayBeKept bool) {
	if !mayBeKept && e.unexpiring != nil {
		e = e.unexpiring
	}
	expires := e.expires
	if e.expiresBy != nil {
		// A value that is no lifetime leaves the response as it is.
		if expires, _ = config.ParseExpires(string(x.fill(e.expiresBy, variable.SyntaxOfHeader("Expires")))); expires != 0 {
			removeFields(&head.Fields, []string{"Cache-Control", "Expires"})
			head.Fields.Add(cacheControlName, x.keep(appendLifetime(x.scratch, expires)))
		}
	}
	e.apply(x, &head.Fields, httpmsg.EqualFold[[]byte])
	if expires == config.ExpiredLongAgo {
		head.Fields.Add(expiresName, longAgo)
	} else if expires != 0 {
		head.Fields.Add(expiresName, x.keep(httpdate.Append(x.scratch, time.Now().Add(expires))))
	}
	signsIn := x.Cause == record.Unauthenticated && head.Status < http.StatusBadRequest
	for i := range e.forStatus {
		if some := &e.forStatus[i]; some.statuses.Has(head.Status) {
			some.applyToResponse(x, head, !signsIn)
		}
	}
}

// stripEdited removes the names that the edits would not let through, from trailers
// or an interim reply.
func (x *exchange) stripEdited(fields httpmsg.Fields) httpmsg.Fields {
	e := &x.route.responseEdits
	for _, unwanted := range e.remove {
		fields.Remove(unwanted)
	}
	for i := range e.forStatus {
		if some := &e.forStatus[i]; some.statuses.Has(x.Status) {
			for _, unwanted := range some.remove {
				fields.Remove(unwanted)
			}
		}
	}
	return fields
}
