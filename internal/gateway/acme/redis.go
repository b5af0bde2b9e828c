package acme

import (
	"context"
	"crypto/rand"
	"io/fs"
	"strconv"
	"time"

	"github.com/redis/rueidis"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/redisconn"
	"example.com/plateau/internal/sys/background"
	"example.com/plateau/internal/sys/mono"
)

// lease is how long the lock of a gateway that has died holds up the others.
const lease = 15 * time.Second

// These touch a lock only if the caller still holds it.
var (
	extendLock = rueidis.NewLuaScript(`if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2]) end return 0`)
	deleteLock = rueidis.NewLuaScript(`if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end return 0`)
)

type redisStorage struct {
	conn   *redisconn.Conn
	prefix string
}

func newRedisStorage(conn *redisconn.Conn, settings *config.ACME) redisStorage {
	return redisStorage{conn, "plateau:acme:v1:" + authorityID(settings.Directory) + ":"}
}

func (r redisStorage) load(key string) ([]byte, error) {
	value, err := redisconn.Call(r.conn, func(ctx context.Context, c rueidis.Client) ([]byte, error) {
		return c.Do(ctx, c.B().Get().Key(r.prefix+key).Build()).AsBytes()
	})
	if rueidis.IsRedisNil(err) {
		return nil, fs.ErrNotExist
	}
	return value, err
}

func (r redisStorage) do(build func(rueidis.Builder) rueidis.Completed) error {
	_, err := redisconn.Call(r.conn, func(ctx context.Context, c rueidis.Client) (any, error) {
		return nil, c.Do(ctx, build(c.B())).Error()
	})
	return err
}

func (r redisStorage) save(key string, value []byte, ttl time.Duration) error {
	return r.do(func(b rueidis.Builder) rueidis.Completed {
		set := b.Set().Key(r.prefix + key).Value(string(value))
		if ttl > 0 {
			return set.Px(ttl).Build()
		}
		return set.Build()
	})
}

func (r redisStorage) remove(key string) error {
	return r.do(func(b rueidis.Builder) rueidis.Completed { return b.Del().Key(r.prefix + key).Build() })
}

// lock extends its lease until unlock. If Redis loses it, the worst outcome is a second certificate.
func (r redisStorage) lock(name string) (unlock func(), err error) {
	key, owner := r.prefix+"locks/"+name, rand.Text()
	err = r.do(func(b rueidis.Builder) rueidis.Completed { return b.Set().Key(key).Value(owner).Nx().Px(lease).Build() })
	if rueidis.IsRedisNil(err) {
		return nil, errLocked
	} else if err != nil {
		return nil, err
	}
	run := func(script *rueidis.Lua) {
		// After a failure the lease runs out.
		_, _ = redisconn.Call(r.conn, func(ctx context.Context, c rueidis.Client) (any, error) {
			return nil, script.Exec(ctx, c, []string{key}, []string{owner, strconv.FormatInt(lease.Milliseconds(), 10)}).Error()
		})
	}
	var extending background.Task
	extending.Start(func(ctx context.Context) { mono.Every(ctx, lease/3, func() { run(extendLock) }) })
	return func() {
		extending.Stop()
		run(deleteLock)
	}, nil
}
