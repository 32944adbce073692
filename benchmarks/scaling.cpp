/// Times the `cnn` workload on every rank of an MPI job, with a full batch on each, beside one rank alone.
/// Usage: mpirun -n 2 scaling [--steps N] [--bucket-bytes N]
#include "workloads/cnn.hpp"

#include <ingrain/dist/mpi.hpp>

#include <CLI/CLI.hpp>

#include <chrono>
#include <iostream>
#include <thread>

namespace {

using workloads::cnn;
using trainer = ig::mpi::trainer<cnn, cnn::loss, ig::adam, ig::options{.batch = cnn::batch}>;

/// The median, after as many steps again to warm up.
double milliseconds_a_step(const ig::mpi::exchange_options& exchange, std::size_t steps) {
    trainer timed({}, exchange);
    const ig::detail::random_stream noise(static_cast<std::uint64_t>(exchange.ranks.rank()));
    std::vector<float> images(static_cast<std::size_t>(trainer::executors_type::input_info(0).shape.size()));
    std::vector<int> labels(cnn::batch);
    for (std::size_t at = 0; at < images.size(); ++at) images[at] = static_cast<float>(noise.bits(at) % 256) / 255;
    for (std::size_t at = 0; at < labels.size(); ++at) labels[at] = static_cast<int>(at % 10);

    std::vector<double> times(2 * steps);
    for (double& time : times) {
        const double start = MPI_Wtime();
        timed.train(images, labels);
        time = 1e3 * (MPI_Wtime() - start);
    }
    const std::span warm = std::span(times).last(steps);
    std::ranges::sort(warm);
    return warm[steps / 2];
}

/// A barrier at which the waiting ranks leave their cores idle.
void meet_quietly(const ig::mpi::communicator& ranks) {
    MPI_Request meeting = MPI_REQUEST_NULL;
    MPI_Ibarrier(ranks.handle(), &meeting);
    for (int met = 0; met == 0; MPI_Test(&meeting, &met, MPI_STATUS_IGNORE))
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

} // namespace

int main(int argc, char** argv) {
    std::size_t steps = 200;
    ig::mpi::exchange_options exchange;
    CLI::App app("Prints the time of a step on one rank and on all, each with a full batch. Run it under mpirun.");
    app.add_option("--steps", steps, "Steps to measure")->check(CLI::Range(1, 1 << 24))->capture_default_str();
    app.add_option("--bucket-bytes", exchange.bucket_bytes, "The least size of a bucket")->capture_default_str();
    CLI11_PARSE(app, argc, argv);

    const ig::mpi::session session;
    const ig::mpi::communicator& ranks = exchange.ranks;
    const double alone = ranks.is_root() ? milliseconds_a_step({MPI_COMM_SELF, exchange.bucket_bytes}, steps) : 0;
    meet_quietly(ranks);
    const double together = milliseconds_a_step(exchange, steps);
    if (ranks.is_root())
        std::cout << cnn::name << ", " << cnn::batch << " samples a rank, " << trainer::gradient_bytes
                  << " bytes of gradients\n1 rank: " << alone << " ms a step\n"
                  << ranks.size() << " ranks: " << together << " ms a step, " << ranks.size() * alone / together
                  << " times the samples a second\n";
}
