import static java.util.stream.Collectors.joining;

import java.io.File;
import java.nio.file.Files;
import java.text.NumberFormat;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import org.openapitools.client.ApiClient;
import org.openapitools.client.api.*;
import org.openapitools.client.model.*;

/** Upload a table, cluster it, do the same as a job, and aggregate records. */
public class Example {
  public static void main(String[] paths) throws Exception {
    var client = new ApiClient();
    client.updateBaseUri(System.getenv().getOrDefault("SPANWISE_URL", "http://127.0.0.1:8000"));
    var key = System.getenv().getOrDefault("SPANWISE_KEY", "none");
    client.setRequestInterceptor(request -> request.header("Authorization", "Bearer " + key));
    var compute = new ComputeApi(client);
    var datasets = new DatasetsApi(client);
    var jobs = new JobsApi(client);
    var results = new ResultsApi(client);
    var files = Stream.of(paths).map(File::new).toList();

    var dataset = datasets.uploadDataset(
        files.subList(0, 1), null, null, null, null, null, null, null, /* classColumn */ "use",
        null, null, null, null);

    var partition = compute.kmeans(new KMeansRequest().datasetId(dataset.getId()).k(2));
    show("k-means:", partition.getLabels());
    var again = new AssignRequest().datasetId(dataset.getId()).model(partition.getModel());
    show("assigned:", compute.assign(again).getLabels());

    var metric = new MetricSpec().name(MetricName.P_DISTANCE).alpha(0.1);
    var job = jobs.submitHierarchical(
        new TreeRequest().datasetId(dataset.getId()).metric(metric).k(4), null);
    while (job.getStatus() == JobStatus.QUEUED || job.getStatus() == JobStatus.RUNNING) {
      job = jobs.getJob(job.getId(), 30.0);
    }

    var tree = results.getHierarchicalResult(job.getId());
    show("tree:", tree.getLabels());
    System.out.printf(Locale.ROOT, "accuracy: %.2f%n", tree.getQuality().getAccuracy());
    System.out.println("download: " + lines(results.downloadResult(job.getId(), null, null)).get(0));
    var events = lines(jobs.watchJob(job.getId())).stream().filter(e -> e.startsWith("data:"));
    var last = events.reduce((earlier, later) -> later).orElseThrow().substring(5);
    var state = client.getObjectMapper().readValue(last, Job.class);
    System.out.println("last event: " + state.getStatus());

    var stations = datasets.aggregateDataset(
        files.subList(1, files.size()), null, /* naValues */ List.of("-99,9", "-999"), null,
        /* groupBy */ List.of("région", "station"),
        /* where */ List.of("year>=2023", "station!=Pier, old"), null,
        /* lowerColumns */ List.of("temp, min", "rh_low"),
        /* upperColumns */ List.of("temp, max", "rh_high"),
        null, null, null, null, null, null, Missing.MISSING_KEEP,
        null, null, null, null, null, null, null, null, null, null, null, null);
    var data = datasets.getDatasetData(stations.getId());
    System.out.println("stations: " + String.join("; ", data.getIds()));
    show("cells:", data.getIntervals().stream().flatMap(List::stream).map(Example::text).toList());
    var filled = compute.kmeans(new KMeansRequest().data(data.missing(Missing.MEDIAN)).k(2));
    show("filled:", filled.getLabels());
  }

  /** The client saves each download as a temporary file. */
  private static List<String> lines(File download) throws Exception {
    var lines = Files.readAllLines(download.toPath());
    Files.delete(download.toPath());
    return lines;
  }

  private static String text(List<Double> cell) {
    var plain = NumberFormat.getInstance(Locale.ROOT);
    return cell == null ? "null" : cell.stream().map(plain::format).collect(joining(".."));
  }

  private static void show(String title, List<?> values) {
    System.out.println(title + " " + values.stream().map(String::valueOf).collect(joining(" ")));
  }
}
