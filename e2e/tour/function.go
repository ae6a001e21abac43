package tour

func (t *tour) function() {
	t.chapter("Place a Pulsar function in one region")
	t.run("cat e2e/tour/function.yaml")
	t.run("kubectl apply -f e2e/tour/function.yaml" + onHub)
	t.runUntil("kubectl get statefulsets,services,hpa -l hubward.dev/function"+onEdge1, "horizontalpodautoscaler")
	t.runUntil("kubectl get functions"+onEdge1, "0 of 1 replica ready")
	t.say("\nIt will not turn Ready here: this lab runs no images and has no broker. Its pods")
	t.say("need a real cluster, or `make kind-demo`, which does not exist yet.")
	t.say("`make test-real` runs functions on a real broker.")
}
