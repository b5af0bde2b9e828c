package origin

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"example.com/plateau/internal/format"
)

// Limits on what can be set.
const (
	// MaxHeld is the most requests an origin holds, waiting or in service,
	// however large its queue. Past it they are refused with 503.
	MaxHeld = 1_000_000

	maxService   = time.Hour
	maxCV        = 10
	maxReplySize = 1 << 30
)

// NoQueue is the Settings.Queue that refuses whatever finds no free worker.
const NoQueue = -1

// Settings describe how an origin behaves.
type Settings struct {
	// Workers is how many requests are served at once. Zero means as many as
	// arrive.
	Workers int
	// Queue is how many requests may wait for a worker; the rest get 503.
	// Zero means no bound but MaxHeld. See also NoQueue.
	Queue int
	// Service is the mean time that a request holds a worker. Zero means none.
	Service time.Duration
	// CV is the service time's standard deviation over its mean; the times
	// follow a gamma distribution. Zero means constant.
	CV float64
	// SlowShare of the requests, from 0 to 1, have SlowService as their mean
	// in place of Service.
	SlowShare   float64
	SlowService time.Duration
	// ErrorShare of the requests, from 0 to 1, are served like the others and
	// then answered with ErrorStatus. A zero status means 500.
	ErrorShare  float64
	ErrorStatus int
	// ReplySize is the length of a successful reply's body. Zero means empty.
	ReplySize int
}

// Capacity returns the most requests a second that the workers can finish, or
// zero when the settings put no limit on it.
func (s Settings) Capacity() float64 {
	mean := (1-s.SlowShare)*s.Service.Seconds() + s.SlowShare*s.SlowService.Seconds()
	if mean == 0 {
		return 0
	}
	return float64(s.Workers) / mean
}

// Check reports the first setting that is out of range, by its flag's name.
func (s Settings) Check() error {
	switch {
	case s.Workers < 0 || s.Workers > MaxHeld:
		return fmt.Errorf("workers must be from 0 (unlimited) to %d", MaxHeld)
	case s.Queue < NoQueue || s.Queue > MaxHeld:
		return fmt.Errorf("queue must be from 0 to %d, or unbounded", MaxHeld)
	case s.Service < 0 || s.Service > maxService:
		return errors.New("service must be from 0 to 1h")
	case s.SlowService < 0 || s.SlowService > maxService:
		return errors.New("slow-service must be from 0 to 1h")
	case !(s.CV >= 0 && s.CV <= maxCV):
		return fmt.Errorf("cv must be from 0 to %d", maxCV)
	case !(s.SlowShare >= 0 && s.SlowShare <= 1):
		return errors.New("slow-share must be from 0 to 1, or from 0% to 100%")
	case s.SlowShare > 0 && s.SlowService == 0:
		return errors.New("slow-share needs slow-service, the time that those requests take")
	case !(s.ErrorShare >= 0 && s.ErrorShare <= 1):
		return errors.New("error-share must be from 0 to 1, or from 0% to 100%")
	case s.ErrorStatus != 0 && (s.ErrorStatus < 400 || s.ErrorStatus > 599):
		return errors.New("error-status must be from 400 to 599")
	case s.ReplySize < 0 || s.ReplySize > maxReplySize:
		return fmt.Errorf("reply-size must be from 0 to %d bytes", maxReplySize)
	}
	return nil
}

// A Field is one setting as text, under the name that it has both as a flag
// and over HTTP.
type Field struct {
	Name, Usage string
	Value       interface {
		String() string
		Set(string) error
		Type() string
	}
}

// Fields returns the settings as text. Setting a field changes s.
func (s *Settings) Fields() []Field {
	return []Field{
		{"workers", "requests served at once; 0 is unlimited", count(&s.Workers)},
		{"queue", "requests that may wait for a worker; 0 is no queue", (*queueSize)(&s.Queue)},
		{"service", "mean time that a request holds a worker", duration(&s.Service)},
		{"cv", "jitter: the service time's standard deviation over its mean", number(&s.CV)},
		{"slow-share", "share of requests that take --slow-service instead, such as 10%", share(&s.SlowShare)},
		{"slow-service", "mean service time of the slow requests", duration(&s.SlowService)},
		{"error-share", "share of requests answered with --error-status, such as 1%", share(&s.ErrorShare)},
		{"error-status", "status of those replies", count(&s.ErrorStatus)},
		{"reply-size", "bytes in the body of a successful reply", count(&s.ReplySize)},
	}
}

// A value is a setting with the way that it is read and written.
type value[T any] struct {
	setting *T
	kind    string
	parse   func(string) (T, error)
	show    func(T) string
	// advice is the error for text that cannot be parsed.
	advice string
}

func (v value[T]) Type() string   { return v.kind }
func (v value[T]) String() string { return v.show(*v.setting) }

func (v value[T]) Set(text string) error {
	parsed, err := v.parse(text)
	if err != nil {
		return errors.New(v.advice)
	}
	*v.setting = parsed
	return nil
}

func count(n *int) value[int] {
	return value[int]{n, "int", strconv.Atoi, strconv.Itoa, "write a whole number"}
}

func duration(d *time.Duration) value[time.Duration] {
	return value[time.Duration]{d, "duration", format.ParseDuration, time.Duration.String, "write a time with its unit, such as 20ms"}
}

func number(x *float64) value[float64] {
	parse := func(text string) (float64, error) { return strconv.ParseFloat(text, 64) }
	return value[float64]{x, "float", parse, showFloat, "write a number, such as 0.7"}
}

func share(x *float64) value[float64] {
	return value[float64]{x, "share", format.ParseShare, showFloat, "write a share, such as 0.1 or 10%"}
}

func showFloat(x float64) string { return strconv.FormatFloat(x, 'g', -1, 64) }

// A queueSize is written as people think of it, where 0 is no queue.
type queueSize int

func (q *queueSize) Type() string { return "size" }

func (q *queueSize) String() string {
	if *q == 0 {
		return "unbounded"
	}
	return strconv.Itoa(max(int(*q), 0))
}

func (q *queueSize) Set(text string) error {
	n, err := strconv.Atoi(text)
	switch {
	case text == "unbounded":
		*q = 0
	case err != nil || n < 0:
		return errors.New(`write a number of requests, or "unbounded"`)
	case n == 0:
		*q = NoQueue
	default:
		*q = queueSize(n)
	}
	return nil
}
