package chaos

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/hubward/hubward/e2e/chaos/internal/etcd"
	"github.com/hubward/hubward/e2e/lab"
)

// spareGoroutines allows for connections and calls that happen to be open.
const spareGoroutines = 8

// mayGrow matches what is meant to stay: events, Tombstones, the history of deleted policies, Helm's
// record of Hubward's own releases, the API servers' own Leases, ended contracts and their costs, a buyer's key,
// archives that a rollback may need, and a spoke's batches of records, whose number depends on how deliveries fell together.
var mayGrow = regexp.MustCompile(`^/registry/(events/|hub\.hubward\.dev/tombstones/|controllerrevisions/hubward-system/|secrets/hubward-system/hubward-snapshot-|secrets/hubward-(system|spoke)/(sh\.helm\.|source-)|leases/kube-system/|masterleases/|` +
	`hub\.hubward\.dev/(contracts|contracthistories)/|spoke\.hubward\.dev/allocations/|secrets/hubward-spoke/(hubward-buyer-key$|records-))`)

// goroutines counts those of each spoke and agent, and of the hub's replicas together, since
// the lead and the streams move between them.
type goroutines map[string]int

// countGoroutines takes several samples, since a spoke that renews its certificate
// has more for a moment, and then fewer until its next stream.
func (r *run) countGoroutines(ctx context.Context) (goroutines, error) {
	samples := make([]goroutines, 5)
	for i := range samples {
		sleep(ctx, time.Second)
		var err error
		if samples[i], err = r.sampleGoroutines(ctx); err != nil {
			return nil, err
		}
	}
	return medians(samples), nil
}

func medians(samples []goroutines) goroutines {
	middle := goroutines{}
	for name := range samples[0] {
		slices.SortFunc(samples, func(a, b goroutines) int { return a[name] - b[name] })
		middle[name] = samples[len(samples)/2][name]
	}
	return middle
}

func (r *run) sampleGoroutines(ctx context.Context) (goroutines, error) {
	workloads := map[string]lab.Workload{"hub": r.hub.Load().Hub()}
	for _, s := range r.spokes {
		workloads[s.Name] = s.Spoke()
	}
	counts := goroutines{}
	for name, workload := range workloads {
		// A replica that is still starting would hide the other's leak.
		if err := workload.WaitReady(ctx); err != nil {
			return nil, err
		}
		metrics, err := workload.Metrics(ctx)
		if err != nil {
			return nil, err
		}
		n, err := metrics.Sum("go_goroutines")
		if err != nil {
			return nil, err
		}
		counts[name] = int(n)
	}
	for _, s := range r.spokes {
		for _, node := range nodeNames {
			n, err := agentGoroutines(ctx, s.Agent(node))
			if err != nil {
				return nil, err
			}
			counts[s.Name+" "+node] = n
		}
	}
	return counts, nil
}

// goroutinesLine is an agent's answer to SIGUSR1.
var goroutinesLine = regexp.MustCompile(`"goroutines":([0-9]+),`)

// agentGoroutines asks until it gets an answer, since an agent that is just starting gives none.
func agentGoroutines(ctx context.Context, agent lab.Workload) (int, error) {
	before := len(agent.Log())
	var answer []string
	if err := await(ctx, "the goroutines of "+agent.String(), func() bool {
		if answer = goroutinesLine.FindStringSubmatch(agent.Log()[before:]); answer == nil {
			_ = agent.Signal(syscall.SIGUSR1) // It fails while the agent is down.
		}
		return answer != nil
	}); err != nil {
		return 0, err
	}
	return strconv.Atoi(answer[1])
}

// beyond lists the processes that have more than they had.
func (g goroutines) beyond(before goroutines) []string {
	var found []string
	for _, name := range slices.Sorted(maps.Keys(g)) {
		if g[name] > before[name]+spareGoroutines {
			found = append(found, fmt.Sprintf("%s has %d goroutines, and had %d before the faults", name, g[name], before[name]))
		}
	}
	return found
}

// stock is all that the fleet stores.
type stock struct {
	// objects has the names of each cluster's objects of each kind and namespace.
	// Only their numbers compare, since a restored hub's pods have new names.
	objects map[string][]string

	// files has the content of the nodes' files.
	files map[string]string
}

func (r *run) takeStock(ctx context.Context) (stock, error) {
	s := stock{objects: map[string][]string{}, files: map[string]string{}}
	if err := s.addObjects(ctx, "hub", r.hub.Load().EtcdURL); err != nil {
		return s, err
	}
	for _, spoke := range r.spokes {
		if err := s.addObjects(ctx, spoke.Name, spoke.EtcdURL); err != nil {
			return s, err
		}
		for _, node := range nodeNames {
			if err := s.addFiles(spoke.Name+" "+node, spoke.NodePath(node)); err != nil {
				return s, err
			}
		}
	}
	return s, nil
}

func (s stock) addObjects(ctx context.Context, cluster, url string) error {
	keys, err := etcd.Keys(ctx, url, "/registry/")
	for _, key := range slices.DeleteFunc(keys, mayGrow.MatchString) {
		shelf := cluster + " " + strings.TrimPrefix(path.Dir(key), "/registry/")
		s.objects[shelf] = append(s.objects[shelf], path.Base(key))
	}
	return err
}

func (s stock) addFiles(node, root string) error {
	return fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(root, name))
		s.files[node+" /"+name] = strings.TrimSpace(string(data))
		return err
	})
}

// beyond lists the objects and files that were not there before, or have changed.
func (s stock) beyond(before stock) []string {
	var found []string
	for shelf, names := range s.objects {
		if len(names) > len(before.objects[shelf]) {
			added := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(before.objects[shelf], name) })
			found = append(found, fmt.Sprintf("%s is left with %s", shelf, strings.Join(added, ", ")))
		}
	}
	for name, content := range s.files {
		if was, existed := before.files[name]; !existed {
			found = append(found, name+" is left behind")
		} else if was != content {
			found = append(found, name+" is not as it was")
		}
	}
	for name := range before.files {
		if _, exists := s.files[name]; !exists {
			found = append(found, name+" is gone")
		}
	}
	slices.Sort(found)
	return found
}
