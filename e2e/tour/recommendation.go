package tour

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/e2e/usage"
)

const shop = "demo-shop"

// shopApps are what each app requests, and about what it uses.
var shopApps = []struct {
	name, cpu, memory string
	replicas          int32
	cores, mib        float64
}{
	{"demo-api", "2", "4Gi", 3, 0.25, 400},
	{"demo-worker", "250m", "256Mi", 1, 0.4, 350},
	{"demo-search", "1", "2Gi", 2, 0.1, 900},
}

func (t *tour) recommend() {
	t.Chapter("Right-size the fleet's workloads")
	var (
		address string
		missing error
	)
	t.Do(func(ctx context.Context) (err error) {
		if address, err = t.lab.StartPrometheus(ctx, "prometheus", generatedWeek()); errors.Is(err, lab.ErrNoPrometheus) {
			missing, err = err, nil
		}
		return err
	})
	if missing != nil {
		t.Say("Left out: recommendations from history. They need prometheus and promtool, and\n%v", missing)
		return
	}
	t.Say("A real Prometheus holds a week of GENERATED history, labelled source=\"generated\".")
	t.Say("All three clusters read it, for a few Deployments that run no pods.")
	t.onEachSpoke(func(t *tour, i int) {
		spoke := t.spokes[i]
		t.Say("\n$ helm upgrade %s %s -n %s --reset-then-reuse-values \\", lab.SpokeRelease.Name, lab.SpokeRelease.Chart, lab.SpokeNamespace)
		t.Say("    --set prometheus.address=http://%s --kubeconfig %s/%s.kubeconfig", address, Dir, spoke.Name)
		t.Do(func(ctx context.Context) error {
			err := spoke.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: shop}})
			for _, app := range shopApps[i:] {
				err = errors.Join(err, spoke.Client.Create(ctx, usage.Deployment(shop, app.name, app.replicas, app.cpu, app.memory), usage.ByHand))
			}
			return errors.Join(err, spoke.Install(ctx, lab.SpokeRelease, lab.Values{"prometheus.address": "http://" + address}))
		})
	})
	t.Run("cat e2e/tour/recommendation.yaml")
	t.Run("kubectl apply -f e2e/tour/recommendation.yaml" + onHub)
	t.awaitReady(&hubv1.RecommendationPolicy{}, "demo-right-size", 3, 0)
	t.Run("hubward recommendations --cpu-price 24 --memory-price 3" + onHub)
	t.AwaitOutput("hubward recommendations"+onEdge1, "deployment/demo-api")
	t.Run("kubectl get recommendations -n " + shop + " -l app=demo-api -o 'jsonpath={.items[0].status.evidence}'" + onEdge1)
	t.Run("hubward recommendations apply deployment/demo-api" + onEdge1)
	t.Run("hubward recommendations undo deployment/demo-api" + onEdge1)
}

// generatedWeek is a daily wave with noise.
func generatedWeek() (history []usage.Series) {
	now := time.Now()
	for _, app := range shopApps {
		samples := usage.Every(5*time.Minute, now.Add(-usage.Week), now, func(at time.Time) (cores, bytes float64) {
			load := 1 + 0.4*math.Sin(2*math.Pi*float64(at.Unix())/usage.Day.Seconds()) + 0.2*rand.Float64()
			return app.cores * load, app.mib * usage.MiB * (0.9 + 0.1*load)
		})
		for pod := range int(app.replicas) {
			history = append(history, usage.Container(usage.Labels(shop, usage.Pod(app.name, pod), "source", "generated"), samples)...)
		}
	}
	return history
}
