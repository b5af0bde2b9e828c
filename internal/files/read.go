package files

import (
	"errors"
	"io"
	"os"
)

// ReadAtMost reads r to its end, and returns tooLarge if that is more than limit bytes.
func ReadAtMost(r io.Reader, limit int64, tooLarge error) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge
	}
	return data, err
}

// ReadFile is ReadAtMost for a file or a pipe. Errors leave it to the caller to name the file.
func ReadFile(path string, limit int64, tooLarge error) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, WithoutPath(err)
	}
	defer file.Close()
	switch info, err := file.Stat(); {
	case err != nil:
		return nil, WithoutPath(err)
	case info.IsDir():
		return nil, errors.New("is a directory, not a file")
	case info.Size() > limit:
		return nil, tooLarge
	}
	data, err := ReadAtMost(file, limit, tooLarge)
	return data, WithoutPath(err)
}
