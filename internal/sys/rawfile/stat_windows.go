package rawfile

import (
	"io/fs"
	"os"
	"syscall"
)

func statPath(path string) (Info, error) { return infoOf(os.Stat(path)) }

func statFile(f *os.File) (Info, error) { return infoOf(f.Stat()) }

// infoOf has the time of creation stand in for an inode, which stat does not give here.
func infoOf(s fs.FileInfo, err error) (Info, error) {
	if err != nil {
		return Info{}, err
	}
	info := Info{Size: s.Size(), Modified: s.ModTime().UnixNano(), Changed: s.ModTime().UnixNano()}
	if data, ok := s.Sys().(*syscall.Win32FileAttributeData); ok {
		info.Inode = uint64(data.CreationTime.Nanoseconds())
	}
	if s.Mode().IsRegular() {
		info.Kind = Regular
	} else if s.IsDir() {
		info.Kind = Folder
	}
	return info, nil
}
