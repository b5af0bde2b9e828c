package translate

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/plateau/gateway"
	"example.com/plateau/gateway/spec"
)

// A problem is why a condition does not hold. Nil means that it does.
type problem struct{ reason, message string }

// maxMessage keeps an event within the API server's limit.
const maxMessage = 1000

func problemf[R ~string](reason R, format string, args ...any) *problem {
	message := fmt.Sprintf(format, args...)
	if len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage], "") + "..."
	}
	return &problem{string(reason), message}
}

// condition is for the types that are also the reason why they hold, such as Accepted.
func condition[T ~string](kind T, p *problem, generation int64) metav1.Condition {
	if p != nil {
		return metav1.Condition{Type: string(kind), Status: metav1.ConditionFalse, Reason: p.reason, Message: p.message, ObservedGeneration: generation}
	}
	return metav1.Condition{Type: string(kind), Status: metav1.ConditionTrue, Reason: string(kind), ObservedGeneration: generation}
}

// holds is for a condition that is true with a reason to give, such as Conflicted.
func holds[T ~string](kind T, why *problem, generation int64) metav1.Condition {
	c := condition(kind, why, generation)
	c.Status = metav1.ConditionTrue
	return c
}

// mistakeIn returns the first mistake in a piece of a spec, in the gateway's words, or "".
func mistakeIn(s spec.Spec) string {
	if s.Listeners == nil {
		s.Listeners = []spec.Listener{{Address: ":0"}}
	}
	if mistakes := gateway.Check(&s); mistakes != nil {
		return mistakes[0].Message
	}
	return ""
}
