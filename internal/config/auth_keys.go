package config

import (
	"errors"
	"os"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/jwt"
)

// LocalKeys are the keys in the config and in the files that it names.
type LocalKeys struct {
	Secrets               []*jwt.Key
	KeyFiles, SecretFiles []string
	// Loaded is what each file held when the config was read.
	Loaded map[string][]*jwt.Key
}

// Read returns the keys that one of the files holds now.
func (l *LocalKeys) Read(file string) ([]*jwt.Key, error) {
	if slices.Contains(l.KeyFiles, file) {
		return jwt.ReadKeys(file)
	}
	key, err := jwt.ReadSecret(file)
	if err != nil {
		return nil, err
	}
	return []*jwt.Key{key}, nil
}

// Keys returns the secrets, and then the keys of each file as held gives them.
func (l *LocalKeys) Keys(held map[string][]*jwt.Key) []*jwt.Key {
	keys := slices.Clone(l.Secrets)
	for _, file := range slices.Concat(l.KeyFiles, l.SecretFiles) {
		keys = append(keys, held[file]...)
	}
	return keys
}

// mayBePublic reports whether any key is public, or a file has none yet.
func (l *LocalKeys) mayBePublic() bool {
	return slices.ContainsFunc(l.KeyFiles, func(file string) bool {
		keys := l.Loaded[file]
		return (keys != nil && len(keys) == 0) || slices.ContainsFunc(keys, func(key *jwt.Key) bool { return !key.IsSecret() })
	})
}

// localKeys never quotes a secret.
func (b *builder) localKeys(s *spec.Auth) *LocalKeys {
	if !b.at(&s.Secret).given() && !b.at(&s.KeyFile).given() && !b.at(&s.SecretFile).given() {
		return nil
	}
	l := &LocalKeys{Loaded: map[string][]*jwt.Key{}}
	b.loadKeyFiles(l, "key_file", &s.KeyFile, &l.KeyFiles)
	b.loadKeyFiles(l, "secret_file", &s.SecretFile, &l.SecretFiles)
	b.secretFiles = append(b.secretFiles, l.SecretFiles...)
	for _, text := range items(b, &s.Secret) {
		// A secret that comes from a file often ends in a line break.
		if key, err := jwt.NewSecret([]byte(strings.TrimRight(*text, "\r\n"))); err == nil {
			l.Secrets = append(l.Secrets, key)
		} else if !b.origins[text].invalid {
			b.at(text).fail("secret %v", err)
		}
	}
	return l
}

// loadKeyFiles adds the named files to list, and loads them. It repeats a name
// only if that is a file's, since a secret is easily put in a name's place.
func (b *builder) loadKeyFiles(l *LocalKeys, key string, names, list *[]string) {
	for _, name := range atMost(b, maxKeyFiles, key, items(b, names)) {
		item := b.at(name)
		if item.origin().invalid {
			continue
		}
		file, err := b.parseFile(*name)
		if err != nil {
			item.fail("%s %v", key, err)
			continue
		}
		if _, err := os.Stat(file); err != nil {
			item.fail("%s names no file that can be read (%v); give its path from the config's folder, not its content", key, errors.Unwrap(err))
			continue
		}
		if _, repeated := l.Loaded[file]; repeated {
			continue
		}
		*list = append(*list, file)
		if l.Loaded[file], err = l.Read(file); err != nil {
			item.fail("%v", err)
		} else if len(l.Loaded[file]) == 0 {
			l.Loaded[file] = []*jwt.Key{} // nil is a file that could not be read
			item.warn("%s has no keys, so it verifies no token", file)
		}
	}
}
