package tour

func (t *tour) pick() {
	const (
		policy = " bundlepolicy/demo-search" + onHub
		picked = `kubectl get -o 'jsonpath={range .status.pick.clusters[*]}{.name}: {.why}{"\n"}{end}'` + policy
	)
	t.Chapter("Place a bundle on the best two clusters, drain one, and see it move")
	t.Run("cat e2e/tour/picked.yaml")
	t.Run("kubectl apply -f e2e/tour/picked.yaml" + onHub)
	t.Quietly("kubectl wait --for condition=Ready --timeout 2m" + policy)
	t.RunUntil(picked, "edge-1: region=eu")

	t.Say("\nThe new copy is Ready before the old one goes, and nothing moves back afterwards.")
	t.Run("hubward drain edge-1 --timeout 2m" + onHub)
	t.Run("hubward uncordon edge-1" + onHub)
	t.RunUntil(picked, "edge-2: it replaces edge-1")
}
