package cgroup

import (
	"path"
	"slices"
	"strings"
)

// A group is where one controller's files are found.
type group struct {
	dirs []string // its own folder, then each ancestor that is mounted
	v1   bool
}

// find joins /proc/PID/cgroup with /proc/self/mountinfo. See cgroups(7)
// and proc_pid_mountinfo(5).
func find(controller, membership, mountinfo string) group {
	name, v1 := groupName(controller, membership)
	found := group{v1: v1}
	for line := range strings.Lines(mountinfo) {
		// ID parent device root point options [tags...] - type source options
		before, after, _ := strings.Cut(line, " - ")
		mount, system := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(system) < 2 {
			continue
		}
		kind, options := system[0], system[len(system)-1]
		if wanted := v1 && kind == "cgroup" && lists(options, controller) || !v1 && kind == "cgroup2"; !wanted {
			continue
		}
		// Of several mounts, the one that shows the most ancestors.
		if dirs := groupDirs(name, unescape.Replace(mount[3]), unescape.Replace(mount[4])); len(dirs) > len(found.dirs) {
			found.dirs = dirs
		}
	}
	return found
}

var unescape = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// groupName returns the name of the group that a controller governs. On a system
// with both versions, that is v1's if it has the controller.
func groupName(controller, membership string) (name string, v1 bool) {
	for line := range strings.Lines(membership) {
		parts := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		switch {
		case len(parts) < 3:
		case lists(parts[1], controller):
			return parts[2], true
		case parts[0] == "0":
			name = parts[2]
		}
	}
	return name, false
}

func lists(list, controller string) bool {
	return slices.Contains(strings.Split(list, ","), controller)
}

// groupDirs returns the folders from the named group up to mountPoint, where the
// group mountRoot is mounted. It is empty if that mount does not hold the group.
func groupDirs(name, mountRoot, mountPoint string) []string {
	below, ok := strings.CutPrefix(name+"/", strings.TrimSuffix(mountRoot, "/")+"/")
	steps := strings.FieldsFunc(below, func(r rune) bool { return r == '/' })
	if name == "" || !ok || slices.Contains(steps, "..") {
		return nil
	}
	dirs := []string{path.Join(".", mountPoint)}
	for _, step := range steps {
		dirs = append(dirs, path.Join(dirs[len(dirs)-1], step))
	}
	slices.Reverse(dirs)
	return dirs
}
