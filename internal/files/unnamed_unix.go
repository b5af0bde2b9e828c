//go:build !windows

package files

import "os"

// createUnlinked creates a private file and removes its name, before it holds anything.
func createUnlinked(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "plateau-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
