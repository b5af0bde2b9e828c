package load

import (
	"sync"
	"time"

	"example.com/plateau/internal/lab/load/machine"
	"example.com/plateau/internal/lab/load/pace"
	"example.com/plateau/internal/sys/background"
	"example.com/plateau/internal/sys/mono"
)

const (
	// shortestSleep batches the requests of a very high rate, whose gaps are
	// shorter than a wake-up takes.
	shortestSleep = 100 * time.Microsecond
	// dialsPerWake lets busy workers finish before more must connect. A new
	// connection costs ten requests' CPU, so a generator that met a stall by opening
	// one for every overdue slot would fall so far behind that they timed out too.
	dialsPerWake = 4
)

// A job is one request to send.
type job struct {
	// number counts from zero in each run, over all shards.
	number       int64
	due, started mono.Time
	// scheduled is false in a closed loop, where nothing can be late.
	scheduled bool
	// lateness is the part of the wait for a worker that was the generator's doing.
	lateness time.Duration
	// queued means that no worker was free when it fell due.
	queued bool
}

// A dispatcher hands the slots of an open loop to workers as they fall due, and
// starts a worker when none is free. Slots that find every worker busy stay in
// the schedule, and each worker that finishes takes the oldest.
type dispatcher struct {
	run *run
	// freed tells the loop that a worker has nothing to do, or that the
	// schedule has been emptied.
	freed chan struct{}

	mu       sync.Mutex
	schedule *pace.Schedule
	// idle is first in, first out, to spread requests over the connections.
	idle []*worker
	// cutOff are idle too, but a timeout has cost them their connections.
	cutOff  []cutOffWorker
	workers int
	// woke is when the loop last finished sleeping. Slots due before then were
	// delayed by the generator, and not by the server.
	woke mono.Time
	// starved means that slots are due since every worker was busy, and no more are allowed.
	starved bool
	over    bool
}

type cutOffWorker struct {
	*worker
	since mono.Time
}

func newDispatcher(r *run) *dispatcher {
	return &dispatcher{run: r, schedule: r.plan.schedule(), freed: make(chan struct{}, 1)}
}

func (p Plan) schedule() *pace.Schedule {
	config := pace.Config{Count: p.Count, Poisson: p.Poisson, Seed: p.Seed, Shard: p.Shard.Index, Shards: p.Shard.Of}
	for _, stage := range p.stages() {
		config.Stages = append(config.Stages, pace.Stage(stage))
	}
	return pace.New(config)
}

// loop returns when the schedule has run its length, or the run is interrupted.
func (d *dispatcher) loop(alarm *machine.Alarm) {
	ctx := d.run.ctx
	defer d.stopIdle()
	for ctx.Err() == nil {
		next, more, stuck := d.dispatch()
		switch {
		case !more:
			alarm.Sleep(next.Sub(mono.Now()))
			return
		case stuck:
			select {
			case <-d.freed:
			case <-ctx.Done():
			}
		default:
			alarm.Sleep(max(next.Sub(mono.Now()), shortestSleep))
		}
	}
}

// dispatch starts what is due. It returns when the next slot is due or, with
// no more of them, when the schedule ends. stuck means that a worker must finish first.
func (d *dispatcher) dispatch() (next mono.Time, more, stuck bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := mono.Now()
	if !d.starved {
		d.woke = now
	}
	d.dropExpired(now)
	for dials := 0; d.isDue(now); {
		if len(d.idle) == 0 {
			if dials++; dials > dialsPerWake || d.allBusy() {
				break
			}
		}
		j := d.take(now)
		d.freeWorker().jobs <- j
	}
	stuck = d.isDue(now) && d.allBusy()
	d.starved = stuck || (d.starved && d.isDue(now))
	slot, more := d.schedule.Peek()
	if !more {
		slot.Due = d.schedule.End()
	}
	return d.run.start + mono.Time(slot.Due), more, stuck
}

func (d *dispatcher) allBusy() bool {
	return len(d.idle)+len(d.cutOff) == 0 && d.workers == d.run.maxWorkers
}

func (d *dispatcher) freeWorker() *worker {
	// One connection would put all the load on one of a name's addresses.
	if len(d.idle) > 0 && d.workers-len(d.cutOff) >= d.run.minWorkers {
		w := d.idle[0]
		d.idle = d.idle[1:]
		return w
	}
	if len(d.cutOff) > 0 {
		w := d.cutOff[0].worker
		d.cutOff = d.cutOff[1:]
		return w
	}
	w := d.run.newWorker(d.workers)
	w.jobs = make(chan job, 1)
	d.workers++
	d.run.working.Go(func() { d.work(w) })
	return w
}

func (d *dispatcher) work(w *worker) {
	defer w.retire()
	for j := range w.jobs {
		if !j.queued {
			// Waking this goroutine took time too.
			j.started = mono.Now()
			j.lateness = j.started.Sub(j.due)
		}
		for ok := true; ok; {
			j, ok = d.takeOrRest(w, w.send(j))
		}
	}
}

// takeOrRest returns a slot that is waiting, or else makes w idle.
func (d *dispatcher) takeOrRest(w *worker, now mono.Time) (job, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.over || d.run.ctx.Err() != nil {
		close(w.jobs)
		return job{}, false
	}
	d.dropExpired(now)
	switch {
	case w.lostConnection():
		d.cutOff = append(d.cutOff, cutOffWorker{w, now})
	case d.isDue(now):
		return d.take(now), true
	default:
		d.idle = append(d.idle, w)
	}
	if d.starved {
		background.Wake(d.freed)
	}
	return job{}, false
}

func (d *dispatcher) isDue(now mono.Time) bool {
	slot, more := d.schedule.Peek()
	return more && slot.Due <= now.Sub(d.run.start)
}

func (d *dispatcher) take(now mono.Time) job {
	slot, _ := d.schedule.Peek()
	d.schedule.Advance()
	due := d.run.start + mono.Time(slot.Due)
	j := job{number: slot.Number, due: due, started: now, scheduled: true, lateness: now.Sub(due)}
	if d.starved {
		j.queued, j.lateness = true, d.woke.Sub(due)
		// It is the generator that keeps a free worker from connecting.
		if len(d.cutOff) > 0 {
			j.lateness = max(j.lateness, now.Sub(max(due, d.cutOff[0].since)))
		}
	}
	return j
}

// dropExpired gives up on the slots whose callers have stopped waiting.
func (d *dispatcher) dropExpired(now mono.Time) {
	d.run.tallies[0].drop(d.schedule.SkipBefore(now.Sub(d.run.start)-d.run.timeout), now, d.starved)
}

// sweep drops expired slots even though no worker finishes, and with all set,
// every slot that is left.
func (d *dispatcher) sweep(now mono.Time, all bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dropExpired(now)
	if all {
		d.run.tallies[0].drop(d.schedule.SkipBefore(now.Sub(d.run.start)), now, d.starved)
	}
	if d.starved && !d.isDue(now) {
		background.Wake(d.freed)
	}
}

// stopIdle ends the idle workers. The others end when they next ask for a slot.
func (d *dispatcher) stopIdle() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.over = true
	for _, w := range d.idle {
		close(w.jobs)
	}
	for _, w := range d.cutOff {
		close(w.jobs)
	}
	d.idle, d.cutOff = nil, nil
}
