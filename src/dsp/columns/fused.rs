//! Plans and launches the fused column kernel, kernels/columns.cu.

use std::sync::Arc;

use super::Columns;
use super::operands::{Side, SourceArgument};
use crate::array::{AnyOutput, Input};
use crate::base::error::Result;
use crate::device::cuda::{
    Buffer, Gpu, GpuProperties, KernelSpec, ReaderType, Specialised, TeamFft, Writer, WriterType,
};
use crate::device::stage::Stage;

/// A tile of row-major data is this wide, if the GPU has room and there are columns enough.
const TILE_ROW_BYTES: usize = 64;
/// Shared memory serves this many bytes at once, if they lie in different banks.
const BANK_BYTES: usize = 128;

/// The source, the output, its pages, the weights and the twiddle factors.
type Arguments<S> = (S, Writer, usize, *mut u8, *mut u8);

/// What is known only when the arrays are.
#[derive(Clone, Copy, PartialEq)]
struct Variant {
    source: Side<ReaderType>,
    output: Side<WriterType>,
    tile: TeamTile,
}

/// The columns that one thread block transforms.
#[derive(Clone, Copy, PartialEq)]
struct TeamTile {
    fft: TeamFft,
    teams: usize,
    /// From one team's buffer in shared memory to the next.
    pitch: usize,
}

impl TeamTile {
    fn down_columns(fft: TeamFft) -> Self {
        Self { fft, teams: fft.teams_in_block(), pitch: fft.buffer_len() }
    }

    /// A tile whose neighbouring threads work on different columns.
    fn across_rows(fft: TeamFft, teams: usize) -> Self {
        // The threads that are served at once belong to all teams, so each team gets its own share
        // of the banks.
        let served = BANK_BYTES / fft.precision.complex().size();
        Self {
            fft,
            teams,
            pitch: fft.buffer_len().next_multiple_of(served) + served.div_ceil(teams),
        }
    }

    /// The widest tile across rows that fits, and that does not leave most of the GPU idle.
    fn widest(properties: &GpuProperties, fft: TeamFft, columns: usize) -> Self {
        let wanted = (TILE_ROW_BYTES / fft.precision.complex().size()).max(fft.teams_in_block());
        let halvings =
            std::iter::successors(Some(wanted), |&teams| (teams > 1).then_some(teams / 2));
        let keeps_busy = |tile: &Self| {
            tile.threads() <= TeamFft::WARP
                || 2 * columns.div_ceil(tile.teams) > properties.multiprocessors
        };
        let mut tiles = halvings.map(|teams| Self::across_rows(fft, teams));
        tiles
            .find(|tile| tile.fits(properties) && keeps_busy(tile))
            .unwrap_or(Self { teams: 1, ..Self::down_columns(fft) })
    }

    fn threads(&self) -> usize {
        self.teams * self.fft.threads()
    }

    fn shared_bytes(&self) -> usize {
        self.teams * self.pitch * self.fft.precision.complex().size()
    }

    fn fits(&self, properties: &GpuProperties) -> bool {
        properties.fits(self.threads(), self.fft.registers(1), self.shared_bytes())
    }
}

fn kernel<S: SourceArgument>(
    properties: &GpuProperties,
    transform: &Columns,
    variant: Variant,
) -> KernelSpec<Arguments<S>> {
    let Columns { rows, columns, first_bin, bins, inverse, .. } = *transform;
    let Variant { source, output, tile } = variant;
    let TeamTile { teams, pitch, .. } = tile;
    let weighted = transform.weights.is_some();
    let fft = tile.fft.c_type(source.is_row_major || output.is_row_major);
    let min_blocks = properties.blocks_sharing_registers(tile.threads(), tile.fft.registers(1));
    let sizes = format!("Transform<{rows}, {columns}, {first_bin}, {bins}, {weighted}, {inverse}>");
    let instance = format!(
        "transform_columns<{fft}, {sizes}, {teams}, {pitch}, {min_blocks}, {}, {}, {}, {}>",
        source.is_row_major,
        output.is_row_major,
        S::c_type(transform, source.c_type),
        output.c_type
    );
    KernelSpec::new("columns.cu", instance, tile.threads(), tile.shared_bytes())
}

pub(super) fn fits(properties: &GpuProperties, &Columns { nfft, precision, .. }: &Columns) -> bool {
    nfft.is_power_of_two()
        && nfft <= TeamFft::MAX_LEN
        && TeamTile::down_columns(TeamFft::new(nfft, precision)).fits(properties)
}

pub(super) struct FusedColumns<S> {
    gpu: Arc<Gpu>,
    columns: Columns,
    fft: TeamFft,
    weights: Buffer,
    twiddles: Buffer,
    kernels: Specialised<Variant, Arguments<S>>,
}

impl<S: SourceArgument> FusedColumns<S> {
    pub fn new(gpu: &Arc<Gpu>, columns: Columns, weights: Buffer) -> Result<Self> {
        let fft = TeamFft::new(columns.nfft, columns.precision);
        Ok(Self {
            gpu: gpu.clone(),
            columns,
            fft,
            weights,
            twiddles: fft.twiddles(gpu)?,
            kernels: Specialised::new(),
        })
    }
}

impl<S: SourceArgument> Stage for FusedColumns<S> {
    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        let Self { gpu, columns, fft, weights, twiddles, kernels } = self;
        columns.assert_shapes(inputs, &output);
        let pages = output.view().shape[2];
        let reading = Side::reading(columns, &inputs[0]);
        let writing = Side::writing(columns, &output);
        let tile = match reading.is_row_major || writing.is_row_major {
            true => TeamTile::widest(&gpu.properties, *fft, columns.columns * pages),
            false => TeamTile::down_columns(*fft),
        };
        let variant = Variant { source: reading, output: writing, tile };
        let kernel =
            kernels.get(gpu, variant, |variant| kernel(&gpu.properties, columns, variant))?;

        let source = S::new(gpu, columns, inputs);
        let writer = Writer::new(gpu, &output, columns.function, columns.precision);
        let arguments = (source, writer, pages, weights.first(), twiddles.first());
        let blocks = (columns.columns * pages).div_ceil(tile.teams);
        // SAFETY: the shapes were checked, and the tables were made for this transform.
        unsafe { gpu.launch(kernel, blocks, arguments) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::array::Precision;
    use crate::dsp::ColumnSource;
    use crate::dsp::columns::operands::{LagProducts, Matrix, sample_sides};

    #[test]
    fn tiles_keep_within_a_small_gpus_limits_or_are_left_to_cufft() {
        let properties = GpuProperties::small();
        for (precision, longest) in [(Precision::Single, 4096), (Precision::Double, 2048)] {
            for nfft in (0..16).map(|bits| 1 << bits) {
                let fits = fits(&properties, &Columns::plain(1, 1, nfft, precision));
                assert_eq!(fits, nfft <= longest, "{nfft} in {precision}");
                if fits {
                    let tile =
                        TeamTile::widest(&properties, TeamFft::new(nfft, precision), 1 << 20);
                    assert!(tile.shared_bytes() <= 64 << 10);
                }
            }
        }
    }

    fn sample<S: SourceArgument>(
        index: usize,
        nfft: usize,
        precision: Precision,
    ) -> KernelSpec<Arguments<S>> {
        let properties = GpuProperties::small();
        let (source, output) = sample_sides(precision)[index];
        let columns = Columns {
            weights: (index == 1).then(Vec::new),
            inverse: index == 1,
            source: ColumnSource::Matrix { first_column: 0, differences: index % 3 },
            ..Columns::plain(nfft / 2 + 1, 7, nfft, precision)
        };
        let tile = TeamTile::widest(&properties, TeamFft::new(nfft, precision), 256);
        kernel(&properties, &columns, Variant { source, output, tile })
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_the_kernel() {
        crate::device::cuda::assert_compiles(&[
            sample::<Matrix>(0, 1024, Precision::Single),
            sample::<Matrix>(1, 128, Precision::Double),
            sample::<Matrix>(2, 1, Precision::Single),
        ]);
        crate::device::cuda::assert_compiles(&[sample::<LagProducts>(3, 2048, Precision::Single)]);
    }
}
