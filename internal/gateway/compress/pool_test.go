package compress

import (
	"testing"
	"testing/synctest"
	"time"

	"example.com/plateau/internal/httpmsg"
)

func TestAPoolKeepsOnlyTheEncodersThatItNeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(kindOf(httpmsg.Gzip, 1), 8)
		use := func(n int) {
			var held []*encoder
			for range n {
				e, _, err := p.get(new(stream))
				if err != nil {
					t.Fatal(err)
				}
				held = append(held, e)
			}
			for _, e := range held {
				p.put(e, nil)
			}
		}
		for _, needed := range []int{3, 1, 0, 2, 0} {
			for range 5 {
				use(needed)
				time.Sleep(trimEvery/2 + time.Millisecond)
			}
			if got := p.size(); got != needed {
				t.Errorf("it has %d encoders, and needs %d", got, needed)
			}
		}
	})
}
