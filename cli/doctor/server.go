package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/internal/text"
)

// maxSkew is far more than clocks differ by under a time service. A cluster whose clock is
// behind cannot use a new certificate until it has caught up.
const maxSkew = 30 * time.Second

const fixClock = "run a time service, such as chrony, on the machine that is wrong; certificates, tokens and contracts depend on it"

var oldestKubernetes = utilversion.MajorMinor(1, 30)

// server is an API server.
type server struct {
	config *rest.Config
}

// query returns the server's version, and the least that its clock can be ahead of this
// machine's.
func (s server) query(ctx context.Context) (info version.Info, ahead time.Duration, _ error) {
	base, _, err := rest.DefaultServerUrlFor(s.config)
	if err != nil {
		return info, 0, err
	}
	c, err := rest.HTTPClientFor(s.config)
	if err != nil {
		return info, 0, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base.JoinPath("version").String(), http.NoBody)
	if err != nil {
		return info, 0, err
	}
	sent := time.Now()
	response, err := c.Do(request)
	if err != nil {
		return info, 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return info, 0, fmt.Errorf("the API server answers /version with %s", response.Status)
	}
	date, err := http.ParseTime(response.Header.Get("Date"))
	if err != nil {
		return info, 0, fmt.Errorf("reading the API server's Date header: %w", err)
	}
	// The date was stamped at some time during the call.
	ahead = max(time.Until(date), 0) + min(date.Add(time.Second).Sub(sent), 0)
	err = json.NewDecoder(response.Body).Decode(&info)
	return info, ahead.Round(time.Second), err
}

func (s server) checkVersion(ctx context.Context) (finding, error) {
	info, _, err := s.query(ctx)
	if err != nil {
		return finding{}, err
	}
	has, err := utilversion.ParseGeneric(info.GitVersion)
	if err == nil && has.LessThan(oldestKubernetes) {
		return fail("it runs "+info.GitVersion, fmt.Sprintf("upgrade to Kubernetes %s or later", oldestKubernetes)), nil
	}
	return pass("%s at %s", info.GitVersion, s.config.Host), err
}

func (s server) checkClock(ctx context.Context) (finding, error) {
	_, ahead, err := s.query(ctx)
	return evaluateClock(ahead, "this machine"), err
}

// checkClockAgainst compares two API servers, so it is right even if this machine's clock
// is wrong.
func (s server) checkClockAgainst(ctx context.Context, hub server) (finding, error) {
	_, ours, err := s.query(ctx)
	if err != nil {
		return finding{}, err
	}
	_, theirs, err := hub.query(ctx)
	return evaluateClock(ours-theirs, "the hub"), err
}

func evaluateClock(ahead time.Duration, other string) finding {
	if ahead.Abs() > maxSkew {
		return fail(fmt.Sprintf("the API server is %s %s", skew(ahead), other), fixClock)
	}
	return pass("the API server is within %s of %s", maxSkew, other)
}

// checkNodeClocks compares the time that each kubelet wrote in its Lease with
// the time at which the API server took that write.
func checkNodeClocks(ctx context.Context, c client.Reader) (finding, error) {
	var leases coordinationv1.LeaseList
	if err := c.List(ctx, &leases, client.InNamespace(corev1.NamespaceNodeLease)); err != nil {
		return finding{}, err
	}
	var (
		compared int
		wrong    []string
	)
	for _, lease := range leases.Items {
		if len(lease.ManagedFields) != 1 || lease.ManagedFields[0].Time == nil || lease.Spec.RenewTime == nil {
			continue
		}
		compared++
		if ahead := lease.Spec.RenewTime.Sub(lease.ManagedFields[0].Time.Time); ahead.Abs() > maxSkew {
			wrong = append(wrong, fmt.Sprintf("%s is %s the API server", lease.Name, skew(ahead)))
		}
	}
	switch {
	case len(wrong) > 0:
		return fail(text.Some(wrong, maxListed), fixClock), nil
	case compared == 0:
		return skip("no node has a Lease that tells its time"), nil
	default:
		return pass("%s within %s of the API server", text.Count(compared, "node"), maxSkew), nil
	}
}

func skew(ahead time.Duration) string {
	if ahead < 0 {
		return ahead.Abs().Round(time.Second).String() + " behind"
	}
	return ahead.Round(time.Second).String() + " ahead of"
}
