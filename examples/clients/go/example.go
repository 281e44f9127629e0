// Upload a table, cluster it, do the same as a job, and aggregate records.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"slices"
	"strings"

	spanwise "github.com/GIT_USER_ID/GIT_REPO_ID"
)

func check(err error) {
	var refusal *spanwise.GenericOpenAPIError
	if errors.As(err, &refusal) {
		if problem, isProblem := refusal.Model().(spanwise.Problem); isProblem {
			log.Fatal(problem.Detail)
		}
	}
	if err != nil {
		log.Fatal(err)
	}
}

func ok[T any](reply T, _ *http.Response, err error) T {
	check(err)
	return reply
}

func open(paths []string) (files []*os.File) {
	for _, path := range paths {
		file, err := os.Open(path)
		check(err)
		files = append(files, file)
	}
	return files
}

// The client saves each download as a temporary file.
func lines(download *os.File) []string {
	defer os.Remove(download.Name())
	defer download.Close()
	text, err := io.ReadAll(download)
	check(err)
	return strings.Split(string(text), "\n")
}

func show(title string, labels []int32) {
	fmt.Println(title, strings.Trim(fmt.Sprint(labels), "[]"))
}

func main() {
	configuration := spanwise.NewConfiguration()
	configuration.Servers[0].URL = cmp.Or(os.Getenv("SPANWISE_URL"), "http://127.0.0.1:8000")
	client := spanwise.NewAPIClient(configuration)
	key := cmp.Or(os.Getenv("SPANWISE_KEY"), "none")
	ctx := context.WithValue(context.Background(), spanwise.ContextAccessToken, key)

	upload := client.DatasetsAPI.UploadDataset(ctx).File(open(os.Args[1:2])).ClassColumn("use")
	dataset := ok(upload.Execute())

	inTwo := spanwise.NewKMeansRequest()
	inTwo.SetK(2)
	inTwo.SetDatasetId(dataset.Id)
	partition := ok(client.ComputeAPI.Kmeans(ctx).KMeansRequest(*inTwo).Execute())
	show("k-means:", partition.Labels)
	again := spanwise.NewAssignRequest(partition.GetModel())
	again.SetDatasetId(dataset.Id)
	show("assigned:", ok(client.ComputeAPI.Assign(ctx).AssignRequest(*again).Execute()).Labels)

	metric := spanwise.NewMetricSpec(spanwise.P_DISTANCE)
	metric.SetAlpha(0.1)
	request := spanwise.NewTreeRequest()
	request.SetDatasetId(dataset.Id)
	request.SetMetric(*metric)
	request.SetK(4)
	job := ok(client.JobsAPI.SubmitHierarchical(ctx).TreeRequest(*request).Execute())
	for job.Status == spanwise.QUEUED || job.Status == spanwise.RUNNING {
		job = ok(client.JobsAPI.GetJob(ctx, job.Id).Wait(30).Execute())
	}

	tree := ok(client.ResultsAPI.GetHierarchicalResult(ctx, job.Id).Execute())
	show("tree:", tree.Labels)
	fmt.Printf("accuracy: %.2f\n", tree.Quality.Get().GetAccuracy())
	fmt.Println("download:", lines(ok(client.ResultsAPI.DownloadResult(ctx, job.Id).Execute()))[0])
	var last spanwise.Job
	for _, line := range lines(ok(client.JobsAPI.WatchJob(ctx, job.Id).Execute())) {
		if state, isData := strings.CutPrefix(line, "data:"); isData {
			check(json.Unmarshal([]byte(state), &last))
		}
	}
	fmt.Println("last event:", last.Status)

	stations := ok(client.DatasetsAPI.AggregateDataset(ctx).
		File(open(os.Args[2:])).
		GroupBy([]string{"région", "station"}).
		LowerColumns([]string{"temp, min", "rh_low"}).
		UpperColumns([]string{"temp, max", "rh_high"}).
		Where([]string{"year>=2023", "station!=Pier, old"}).
		NaValues([]string{"-99,9", "-999"}).
		Missing(spanwise.MISSING_KEEP).
		Execute())
	data := ok(client.DatasetsAPI.GetDatasetData(ctx, stations.Id).Execute())
	fmt.Println("stations:", strings.Join(data.Ids, "; "))
	fmt.Print("cells:")
	for _, cell := range slices.Concat(data.Intervals...) {
		if cell == nil {
			fmt.Print(" null")
		} else {
			fmt.Printf(" %g..%g", (*cell)[0], (*cell)[1])
		}
	}
	fmt.Println()
	data.SetMissing(spanwise.MEDIAN)
	filled := spanwise.NewKMeansRequest()
	filled.SetK(2)
	filled.SetData(*data)
	show("filled:", ok(client.ComputeAPI.Kmeans(ctx).KMeansRequest(*filled).Execute()).Labels)
}
